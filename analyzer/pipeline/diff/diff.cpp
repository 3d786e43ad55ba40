#include "analyzer/pipeline/diff/diff.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/findings/not_seen.hpp"
#include "analyzer/pipeline/coverage/light.hpp"
#include "analyzer/pipeline/diff/rule_matches.hpp"
#include "analyzer/trace/filter.hpp"
#include "reports/rule.hpp"

namespace memtoll::diff {
namespace {

using Findings = std::vector<const Finding*>;

// A smaller change is not worth naming, however sure it is.
constexpr double kSmallestChange = 0.01;
// The runs count as the same only if the interval lies within this much of no change.
constexpr double kNarrowInterval = 0.05;

Saving saving_of(const Findings& findings) {
  Saving sum;
  for (const Finding* finding : findings) sum += finding->saving;
  return sum;
}

Saving step_saving_of(const Findings& findings) {
  Saving sum;
  for (const Finding* finding : findings) {
    if (const Saving* each = finding->main_step_saving()) sum += *each;
  }
  return sum;
}

// Without what the fix costs once, which would make the same finding look smaller in a shorter run.
Saving saving_in_steps(const Findings& findings) {
  Saving sum;
  for (const Finding* finding : findings)
    sum += finding->step_saving ? finding->step_saving->scaled(static_cast<double>(finding->steps)) : finding->saving;
  return sum;
}

double host_time_of(const Finding& finding) { return static_cast<double>(finding.held()); }

template <class Test>
bool holds_for_all(const Match& match, Test passes) {
  const auto holds = [&](const Finding* finding) { return passes(*finding); };
  return std::ranges::all_of(match.before, holds) && std::ranges::all_of(match.after, holds);
}

// The size of findings that have no predicted saving.
Saving held_time_of(const Findings& findings) {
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

// A change while it is being classified.
struct Assessment : FindingChange {
  double ratio = 1;  // AFTER's amount of the work that these findings grow with, over BEFORE's.
  double won = 0;    // The share of BEFORE's saving that should have been won.
  double extra = 0;  // The share of AFTER's saving that BEFORE did not have.
};

class ChangeClassifier {
 public:
  ChangeClassifier(const Run& before, const Run& after, const Lines& lines, const Work& work,
                   const std::optional<StepWork>& step_work)
      : before_(before), after_(after), lines_(lines), work_(work) {
    if (step_work && lost_records_of(before) == nullptr && lost_records_of(after) == nullptr)
      step_ratio_ = step_work->ratio;
  }

  FindingChange classify(const Match& match) const {
    Assessment change{{match}, ratio_for(match)};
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
    if (is_suspected(match.before)) change.won = 0;
    if (is_suspected(match.after)) change.extra = 0;
    FindingChange result = std::move(static_cast<FindingChange&>(change));
    result.predicted = saving_of(match.before).scaled(change.won);
    result.step_predicted = step_saving_of(match.before).scaled(change.won);
    result.added = saving_of(match.after).scaled(change.extra / change.ratio).expected;
    result.step_added = step_saving_of(match.after).scaled(change.extra / step_ratio_.value_or(1)).expected;
    return result;
  }

 private:
  // More steps make a finding in the loop larger, and leave one in start-up or teardown as it is.
  double ratio_for(const Match& match) const {
    if (!step_ratio_) return work_.ratio;
    if (holds_for_all(match, [](const Finding& finding) { return !is_in_steps(finding); })) return 1;
    return *step_ratio_ * static_cast<double>(after_.loop()->steps) / static_cast<double>(before_.loop()->steps);
  }

  // A finding looks smaller in a run that lost some of its events. A missing time span does no harm if the amount of
  // work is known, because the figures are scaled by it.
  void check_for_gaps(Assessment& change, const Run& smaller) const {
    change.gaps = gaps_in_times(smaller);
    if (work_.measure != WorkMeasure::none) std::erase_if(change.gaps, is_missing_time);
    if (change.gaps.empty()) return;
    change.status = DiffStatus::could_not_tell;
    change.won = change.extra = 0;
  }

  void classify_removed(Assessment& change) const {
    const Finding& was = *change.before.front();
    if (change.unreported != nullptr) {
      // An unreported match has no predicted saving, so compare how long it holds up the host.
      const double left =
          host_time_of(was) > 0 ? host_time_of(*change.unreported) / change.ratio / host_time_of(was) : 1;
      change.status = left < 0.8 ? DiffStatus::shrank : DiffStatus::remains;
      if (change.status == DiffStatus::shrank) change.won = 1 - left;
      return;
    }
    change.gaps = gaps_for_finding(after_, was);
    // A missing time span does not matter if the rest of the run shows the same line running without the problem.
    const bool line_still_runs = after_.events && !has_no_location(was.site) && lines_.exists_in_after(was.site) &&
                                 !traits_of_rule(was.rule).unified_memory && ran_enough(was);
    if (line_still_runs) std::erase_if(change.gaps, is_missing_time);
    change.status = change.gaps.empty() ? DiffStatus::fixed : DiffStatus::could_not_tell;
    if (change.gaps.empty()) change.won = 1;
  }

  // The gaps that could hide a finding of the other run. A light recording hides none whose calls it did not count.
  Gaps gaps_for_finding(const Run& run, const Finding& finding) const {
    Gaps gaps = gaps_for_rule(run, finding.rule);
    const std::string api = detail_of(finding, "api");
    const bool is_of_counted_calls = is_counted(api_traits(api).role) && api_traits(api).role != ApiRole::graph_launch;
    if (!run.events || !coverage::is_estimated(run.report) || !is_of_counted_calls || has_no_location(finding.site))
      return gaps;
    const bool needs_pageable = traits_of_rule(finding.rule).pageable_memory;
    std::uint64_t count = 0;
    for (const auto& [key, calls] : run.events->calls) {
      const bool is_there =
          &run == &after_ ? lines_.same_line(finding.site, calls.site) : lines_.same_line(calls.site, finding.site);
      if (is_there && calls.api == api && (!needs_pageable || calls.host_memory == MemoryKind::pageable))
        count += calls.count;
    }
    constexpr std::uint64_t kNextToNone = 10;
    if (kNextToNone * count >= finding.count) return gaps;
    std::erase_if(gaps, [](const NotSeen& gap) {
      return gap.code == gap_code::between_windows || gap.code == gap_code::graphs_between_windows;
    });
    return gaps;
  }

  bool ran_enough(const Finding& was) const {
    std::uint64_t count = 0;
    for (const auto& [key, calls] : after_.events->calls) {
      if (lines_.same_line(was.site, calls.site)) count = std::max(count, calls.count);
    }
    return count >= was.count / 2;
  }

  void classify_added(Assessment& change) const {
    const Finding& now = *change.after.front();
    if (change.unreported == nullptr) change.gaps = gaps_for_finding(before_, now);
    change.status = change.gaps.empty() ? DiffStatus::appeared : DiffStatus::could_not_tell;
    // If BEFORE had the problem too, hidden behind another finding or too small to report, only its growth is added.
    const double known =
        change.unreported == nullptr ? 0 : share(host_time_of(*change.unreported) * change.ratio, host_time_of(now));
    if (change.gaps.empty()) change.extra = std::max(0.0, 1 - known);
  }

  void classify_kept(Assessment& change) const {
    const auto priced_size = holds_for_all(change, is_in_steps) ? saving_in_steps : saving_of;
    const bool priced = priced_size(change.before).expected > 0 && priced_size(change.after).expected > 0;
    const auto size = priced ? priced_size : held_time_of;
    const Saving was = size(change.before), now = size(change.after).scaled(1 / change.ratio);
    change.worse = now.expected > was.high;
    change.status = change.worse ? DiffStatus::grew : now.expected < was.low ? DiffStatus::shrank : DiffStatus::remains;
    if (priced && change.worse) change.extra = 1 - share(was.expected, now.expected);
    if (priced && change.status == DiffStatus::shrank) change.won = 1 - share(now.expected, was.expected);
    if (share_a_rule(change)) return;
    change.status = DiffStatus::changed_rule;
    // If the original cause is gone, its whole saving was won, and the new rule shows what is left to win.
    const bool same_cause =
        change.unreported != nullptr || (is_pageable(change.before.front()) && is_pageable(change.after.front()));
    if (same_cause || change.worse) return;
    change.won = 1;
    change.cause_fixed = now.expected < was.low && gaps_for_finding(after_, *change.before.front()).empty();
  }

  const Run& before_;
  const Run& after_;
  const Lines& lines_;
  Work work_;
  std::optional<double> step_ratio_;  // As in StepWork. Empty unless findings can be compared by steps.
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
      if (hides_only_graphs(gap)) continue;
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

StepDiff step_diff_of(const Diff& diff, const StepWork& work) {
  StepDiff steps{compare_steps(*diff.before, *diff.after, work)};
  for (const FindingChange& change : diff.changes) {
    steps.predicted += change.step_predicted;
    accumulate(steps.added, change.step_added);
  }
  const Saving most = diff.before->report.time.step_saving;
  if (steps.predicted.expected > most.expected) steps.predicted = most;
  const Change& change = steps.change;
  steps.real = {to_ns(-change.high * change.before), to_ns(-change.expected * change.before),
                to_ns(-change.low * change.before)};
  steps.recorder = to_ns(share(diff.real->recorder, diff.before->loop()->steps));
  return steps;
}

// A wide interval fits any prediction, so without a verdict it tests none.
Agreement step_agreement_of(const Diff& diff) {
  const StepDiff& steps = *diff.steps;
  if (diff.machines.differ || steps.predicted.expected <= 0 || !diff.doubt.empty()) return Agreement::none;
  if (steps.real.high - std::min<Ns>(0, steps.recorder) + steps.added < steps.predicted.low) return Agreement::below;
  if (steps.real.low - std::max<Ns>(0, steps.recorder) > steps.predicted.high) return Agreement::above;
  return diff.verdict == Verdict::faster ? Agreement::within : Agreement::none;
}

Verdict verdict_of(const Diff& diff) {
  if (!diff.doubt.empty() || !diff.change) return Verdict::could_not_tell;
  const Change& change = *diff.change;
  const bool is_sure = change.high < 0 || change.low > 0;
  if (is_sure && std::abs(change.expected) >= kSmallestChange)
    return change.expected < 0 ? Verdict::faster : Verdict::slower;
  // A saving that a finding promised is worth naming, so the runs are not the same while the interval holds it.
  const double promised = share(diff.steps ? diff.steps->predicted.expected : diff.predicted.expected, change.before);
  const bool holds_promise = promised >= kSmallestChange && change.low <= -promised;
  const bool is_narrow = change.low >= -kNarrowInterval && change.high <= kNarrowInterval;
  return is_narrow && !holds_promise ? Verdict::same : Verdict::could_not_tell;
}

bool is_known_to_be_equal(const Work& work) { return work.measure != WorkMeasure::none && work.ratio == 1; }

// A fix can shorten the main loop so much that another loop takes its place.
bool are_other_loops(const std::vector<Match>& matches) {
  const auto pairs = [&](bool before_in_loop, bool after_in_loop) {
    return std::ranges::any_of(matches, [&](const Match& match) {
      if (match.before.empty() || match.after.empty()) return false;
      const Finding &was = *match.before.front(), &now = *match.after.front();
      return was.steps > 0 && now.steps > 0 && is_in_steps(was) == before_in_loop && is_in_steps(now) == after_in_loop;
    });
  };
  return (pairs(false, true) || pairs(true, false)) && !pairs(true, true);
}

// Where both runs have the same loop, only its steps enter the verdict.
void measure_change(Diff& diff, const Lines& lines, const std::optional<StepWork>& step_work) {
  const Run &before = *diff.before, &after = *diff.after;
  for (const auto& [run, side] : {std::pair(&after, "AFTER"), std::pair(&before, "BEFORE")}) {
    const NotSeen* lost = lost_records_of(*run);
    if (lost != nullptr && diff.doubt.empty()) diff.doubt = fmt::format("{} lacks {}.", side, lost->what);
  }
  if (step_work) {
    diff.steps = step_diff_of(diff, *step_work);
    diff.change = diff.steps->change;
    diff.runs_before = before.with_repeats().size();
    diff.runs_after = after.with_repeats().size();
  } else if (before.loop() == nullptr || after.loop() == nullptr || is_known_to_be_equal(diff.work)) {
    const TotalTiming totals = compare_totals(before, after, lines, diff.work, *diff.real);
    diff.change = totals.change;
    diff.runs_before = totals.runs_before;
    diff.runs_after = totals.runs_after;
  } else if (diff.doubt.empty()) {
    diff.doubt = "the steps of the two loops do not correspond. Give --steps if you know how much work each run did.";
  }
}

void add_notes(Diff& diff) {
  const auto note = [&](std::string text) { diff.notes.push_back(std::move(text)); };
  for (const auto& [run, side] : {std::pair(diff.before, "BEFORE"), std::pair(diff.after, "AFTER")}) {
    for (const std::string& text : run->report.notes) note(fmt::format("{}: {}", side, text));
    if (run->events) continue;
    note(
        fmt::format("{} is a summary. It has no events, so {}calls have means in place of medians, and a finding too "
                    "slight for its report counts as absent.",
                    side, diff.steps ? "" : "start-up stays in the times, "));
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
  const std::vector<Match> matches = match_findings(before, after, lines);
  const bool same_loop = before.loop() != nullptr && after.loop() != nullptr && !are_other_loops(matches);
  const std::optional<StepWork> step_work = same_loop ? compare_step_work(before, after, result.work) : std::nullopt;
  const ChangeClassifier classifier(before, after, lines, result.work, step_work);
  for (const Match& match : matches) {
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
    measure_change(result, lines, step_work);
  } else {
    result.doubt = why;
    result.notes.push_back("The real saving is unknown: " + why);
  }
  result.mostly_start_up = is_mostly_start_up(result);
  result.agreement = agreement_of(result);
  result.verdict = verdict_of(result);
  if (result.steps) result.steps->agreement = step_agreement_of(result);
  add_notes(result);
  return result;
}

}  // namespace memtoll::diff
