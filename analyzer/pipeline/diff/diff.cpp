#include "analyzer/pipeline/diff/diff.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/findings/not_seen.hpp"
#include "analyzer/pipeline/diff/rule_matches.hpp"
#include "analyzer/trace/filter.hpp"
#include "memtoll/losses.hpp"
#include "reports/rule.hpp"

namespace memtoll::diff {
namespace {

using Findings = std::vector<const Finding*>;

Saving scaled(const Saving& saving, double factor) {
  const auto scale = [&](Ns time) { return to_ns(static_cast<double>(time) * factor); };
  return {scale(saving.low), scale(saving.expected), scale(saving.high)};
}

Saving saving_of(const Findings& findings) {
  Saving sum;
  for (const Finding* finding : findings) sum += finding->saving;
  return sum;
}

double host_time_of(const Finding& finding) { return static_cast<double>(finding.blocked + finding.waited); }

// The size of the findings: their predicted saving or, if they have none, how long they hold up the host.
Saving weight_of(const Findings& findings, bool priced) {
  if (priced) return saving_of(findings);
  double held = 0;
  for (const Finding* finding : findings) held += host_time_of(*finding);
  return {to_ns(held * 0.8), to_ns(held), to_ns(held * 1.2)};
}

bool share_a_rule(const Match& match) {
  return std::ranges::any_of(match.before, [&](const Finding* was) {
    return std::ranges::any_of(match.after, [&](const Finding* now) {
      return was->rule == now->rule || std::ranges::count(was->other_rules, now->rule) > 0;
    });
  });
}

bool is_pageable(const Finding* finding) { return traits_of_rule(finding->rule).pageable_memory; }

class ChangeClassifier {
 public:
  ChangeClassifier(const Run& before, const Run& after, const Lines& lines, const Work& work)
      : before_(before),
        after_(after),
        lines_(lines),
        ratio_(work.ratio),
        knows_work_(work.measure != WorkMeasure::none) {}

  FindingChange classify(const Match& match) const {
    FindingChange change{match};
    if (match.after.empty()) {
      classify_removed(change);
    } else if (match.before.empty()) {
      classify_added(change);
    } else {
      classify_kept(change);
    }
    if (change.status == DiffStatus::shrank) check_for_gaps(change, after_);
    if (change.status == DiffStatus::grew) check_for_gaps(change, before_);
    const auto is_suspected = [](const Findings& side) { return !side.empty() && side.front()->suspected; };
    if (is_suspected(match.before)) change.predicted = {};
    if (is_suspected(match.after)) change.added = 0;
    return change;
  }

 private:
  // A finding looks smaller in a run that lost some of its events. A missing time span does no harm if the amount of
  // work is known, because the figures are scaled by it.
  void check_for_gaps(FindingChange& change, const Run& smaller) const {
    change.gaps = gaps_in_times(smaller);
    if (knows_work_) std::erase_if(change.gaps, is_missing_time);
    if (change.gaps.empty()) return;
    change.status = DiffStatus::could_not_tell;
    change.predicted = {};
    change.added = 0;
  }

  void classify_removed(FindingChange& change) const {
    const Finding& was = *change.before.front();
    if (change.unreported != nullptr) {
      // An unreported match has no predicted saving, so compare how long it holds up the host.
      const double left = host_time_of(was) > 0 ? host_time_of(*change.unreported) / ratio_ / host_time_of(was) : 1;
      change.status = left < 0.8 ? DiffStatus::shrank : DiffStatus::remains;
      if (change.status == DiffStatus::shrank) change.predicted = scaled(was.saving, 1 - left);
      return;
    }
    change.gaps = gaps_for_rule(after_, was.rule);
    // A missing time span does not matter if the rest of the run shows the same line running without the problem.
    const bool line_still_runs = after_.events && !has_no_location(was.site) && lines_.exists_in_after(was.site) &&
                                 !traits_of_rule(was.rule).unified_memory && ran_enough(was);
    if (line_still_runs) std::erase_if(change.gaps, is_missing_time);
    change.status = change.gaps.empty() ? DiffStatus::fixed : DiffStatus::could_not_tell;
    if (change.gaps.empty()) change.predicted = was.saving;
  }

  bool ran_enough(const Finding& was) const {
    std::uint64_t count = 0;
    for (const auto& [key, calls] : after_.events->calls) {
      if (lines_.same_line(was.site, calls.site)) count = std::max(count, calls.count);
    }
    return count >= was.count / 2;
  }

  void classify_added(FindingChange& change) const {
    const Finding& now = *change.after.front();
    if (change.unreported == nullptr) change.gaps = gaps_for_rule(before_, now.rule);
    change.status = change.gaps.empty() ? DiffStatus::appeared : DiffStatus::could_not_tell;
    // If BEFORE had the problem too, hidden behind another finding or too small to report, only its growth is added.
    const double known =
        change.unreported == nullptr ? 0 : share(host_time_of(*change.unreported) * ratio_, host_time_of(now));
    if (change.gaps.empty()) change.added = scaled(now.saving, std::max(0.0, 1 - known) / ratio_).expected;
  }

  void classify_kept(FindingChange& change) const {
    const bool priced = saving_of(change.before).expected > 0 && saving_of(change.after).expected > 0;
    const Saving was = weight_of(change.before, priced), now = scaled(weight_of(change.after, priced), 1 / ratio_);
    change.worse = now.expected > was.high;
    change.status = change.worse ? DiffStatus::grew : now.expected < was.low ? DiffStatus::shrank : DiffStatus::remains;
    if (priced && change.worse) change.added = now.expected - was.expected;
    if (priced && change.status == DiffStatus::shrank) {
      change.predicted = scaled(was, 1 - share(static_cast<double>(now.expected), static_cast<double>(was.expected)));
    }
    if (share_a_rule(change)) return;
    change.status = DiffStatus::changed_rule;
    // If the original cause is gone, its whole saving was won, and the new rule shows what is left to win.
    const bool same_cause =
        change.unreported != nullptr || (is_pageable(change.before.front()) && is_pageable(change.after.front()));
    if (same_cause || change.worse) return;
    change.predicted = saving_of(change.before);
    change.cause_fixed = now.expected < was.low && gaps_for_rule(after_, change.before.front()->rule).empty();
  }

  const Run& before_;
  const Run& after_;
  const Lines& lines_;
  double ratio_;
  bool knows_work_;
};

bool is_in_doubt(const FindingChange& change) {
  return change.status == DiffStatus::could_not_tell && !change.is_suspected();
}

std::string why_not_timed(const Diff& diff) {
  // The kernels that both runs share measure the amount of work only if no finding is in doubt.
  const bool knows_work = diff.work.measure == WorkMeasure::given ||
                          (diff.work.measure != WorkMeasure::none && std::ranges::none_of(diff.changes, is_in_doubt));
  for (const auto& [run, side] : {std::pair(diff.after, "AFTER"), std::pair(diff.before, "BEFORE")}) {
    const auto failure = std::ranges::find(run->gaps, gap_code::run_failed, &NotSeen::code);
    if (failure != run->gaps.end()) return fmt::format("{} failed.", side);
  }
  for (const auto& [run, side] : {std::pair(diff.before, "BEFORE"), std::pair(diff.after, "AFTER")}) {
    if (run->report.gap(kFilteredOut) != nullptr) return fmt::format("nothing in {} matches the filters.", side);
    if (run->active <= 0) return fmt::format("{} has no CUDA work to time.", side);
    for (const NotSeen& gap : gaps_in(*run, {Source::copies})) {
      if (gap.code == "untraced_graphs" || gap.code == loss::whole_graphs) continue;
      if (gap.code == "partly_paused" && !run->events) return fmt::format("{} is a summary of a paused run.", side);
      if (is_missing_time(gap) && knows_work) continue;
      return fmt::format("{} lacks {}.{}", side, gap.what,
                         is_missing_time(gap) ? " Give --steps if you know how much work each capture holds." : "");
    }
  }
  return {};
}

// Only for runs that could be timed. Empty if there is no doubt.
std::string doubt_about_findings(const Diff& diff) {
  if (const auto count = std::ranges::count_if(diff.changes, is_in_doubt); count > 0)
    return fmt::format("too little was seen of {}.", counted(count, "finding"));
  if (!std::ranges::all_of(diff.changes, &FindingChange::is_suspected)) return {};
  for (const auto& [run, side] : {std::pair(diff.after, "AFTER"), std::pair(diff.before, "BEFORE")}) {
    if (const NotSeen* gap = first_hiding_gap(run->report)) return fmt::format("{} lacks {}.", side, gap->what);
  }
  return {};
}

// Whether too much of the timed span lies outside the findings to test the prediction. That time is mostly start-up,
// whose length varies widely from run to run.
bool is_mostly_start_up(const Diff& diff) {
  if (!diff.real || diff.real->start_up_ends || diff.predicted.expected <= 0) return false;
  std::optional<Interval> span;
  for (const Finding& finding : diff.before->report.findings) {
    if (!finding.suspected) span = hull(span.value_or(finding.span), finding.span);
  }
  return span && diff.real->before - length(*span) > diff.predicted.high;
}

Agreement agreement_of(const Diff& diff) {
  if (!diff.real || diff.mostly_start_up || diff.machines.differ || diff.predicted.expected <= 0)
    return Agreement::none;
  const Ns without_recorder = diff.real->saving - diff.real->recorder;
  // A new finding may be a new cost, or an old one that the fix has exposed.
  if (std::max(diff.real->saving, without_recorder) + diff.added < diff.predicted.low) return Agreement::below;
  return std::min(diff.real->saving, without_recorder) > diff.predicted.high ? Agreement::above : Agreement::within;
}

void add_notes(Diff& diff) {
  const auto note = [&](std::string text) { diff.notes.push_back(std::move(text)); };
  for (const auto& [run, side] : {std::pair(diff.before, "BEFORE"), std::pair(diff.after, "AFTER")}) {
    for (const std::string& text : run->report.notes) note(fmt::format("{}: {}", side, text));
    if (run->events) continue;
    note(
        fmt::format("{} is a summary. It has no events, so start-up stays in the times, calls have means in place of "
                    "medians, and a finding too slight for its report counts as absent.",
                    side));
  }
  const ProcessList &was = diff.before->report.processes, &now = diff.after->report.processes;
  if (was.size() != now.size()) {
    note(fmt::format("BEFORE has {}, and AFTER has {}.", counted(was.size(), "process", "processes"),
                     format_count(now.size())));
  }
  if (!was.empty() && !now.empty() && was.front().format != now.front().format) {
    note(fmt::format("BEFORE comes from {}, and AFTER from {}. Each tool slows a program in its own way.",
                     word(was.front().format), word(now.front().format)));
  }
}

}  // namespace

Diff compare_runs(const Run& before, const Run& after, std::optional<double> work_ratio) {
  Diff result{.before = &before,
              .after = &after,
              .work = work_ratio ? Work{*work_ratio, WorkMeasure::given} : compare_work(before, after),
              .machines = compare_machines(before, after)};
  const Lines lines = align_lines(before, after);
  const ChangeClassifier classifier(before, after, lines, result.work);
  for (const Match& match : match_findings(before, after, lines)) {
    const FindingChange& change = result.changes.emplace_back(classifier.classify(match));
    result.predicted += change.predicted;
    accumulate(result.added, change.added);
  }
  std::ranges::stable_sort(result.changes, {}, [](const FindingChange& change) {
    return std::tuple(change.is_suspected(), change.status, !change.cause_fixed);
  });
  // The savings of concurrent processes add up to more than the whole run can save.
  if (const Ns most = before.report.saving.expected; result.predicted.expected > most) {
    result.predicted = before.report.saving;
  }

  if (const std::string why = why_not_timed(result); why.empty()) {
    result.real = compare_times(before, after, lines, result.work);
    result.doubt = doubt_about_findings(result);
  } else {
    result.doubt = why;
    result.notes.push_back("The real saving is unknown: " + why);
  }
  result.mostly_start_up = is_mostly_start_up(result);
  result.agreement = agreement_of(result);
  add_notes(result);
  return result;
}

}  // namespace memtoll::diff
