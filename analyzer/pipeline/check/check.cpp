#include "analyzer/pipeline/check/check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/findings/not_seen.hpp"
#include "analyzer/pipeline/coverage/light.hpp"
#include "analyzer/pipeline/diff/diff.hpp"
#include "analyzer/pipeline/diff/rule_matches.hpp"
#include "analyzer/trace/filter.hpp"
#include "reports/rule.hpp"

namespace memtoll::check {
namespace {

using diff::add_new;
using diff::Gaps;
using diff::Run;

NotSeen lacks_events(std::string what) {
  return {.what = std::move(what),
          .code = "summary",
          .reason = "A summary does not keep that.",
          .next_step = "Check the captures themselves."};
}

NotSeen lacks_order_of_calls(std::string what) {
  return {.what = std::move(what),
          .code = std::string(gap_code::between_windows),
          .reason = "A light recording counts copies and waits, but does not know which wait completes which copy.",
          .next_step = "Record without --light."};
}

NotSeen lacks_loop(const Run& run) {
  if (run.is_from_before_phases()) {
    return {.what = "the loop",
            .code = "no_loop",
            .reason = "This summary comes from a release that did not look for one.",
            .next_step = "Check the captures themselves, or summarize them again."};
  }
  return {
      .what = "a loop",
      .code = "no_loop",
      .reason = "memtoll found no repeating steps in what it read, so a budget for one step has nothing to measure.",
      .next_step = "Record more steps, drop a filter that leaves the loop out, or use a budget for the whole run."};
}

NotSeen lacks_loops_of_ranks(std::uint64_t ranks) {
  return {.what = "the loop of " + counted(ranks, "rank"),
          .code = "no_loop",
          .reason = "memtoll found repeating steps only in the others.",
          .next_step = "Record more steps, or choose processes with --pid."};
}

NotSeen lacks_waits_of_jax() {
  return {.what = "JAX's waits for the GPU",
          .code = "waits_outside_cuda",
          .reason = "JAX waits on futures of its own, and makes no CUDA call for that.",
          .next_step = "Limit the copies instead, as with --max-step-copies."};
}

NotSeen lacks_lines(const Finding& finding) {
  return {.what = fmt::format("whether {} at {} has a new site", finding.rule, describe(finding.site)),
          .code = "no_call_site",
          .reason = "One of the runs has no line for it, and there is more of it than in the baseline.",
          .next_step = "Record both with `memtoll run`, and build native code with -g."};
}

NotSeen may_be_another(const Finding& finding, const Finding& known) {
  return {.what = fmt::format("whether {} at {} is the baseline's at {}", finding.rule, describe(finding.site),
                              describe(known.site)),
          .code = "site_changed",
          .reason = "Both its place and the size of its copies have changed.",
          .next_step = "If it is the same call, renew the baseline."};
}

Gaps of_baseline(Gaps gaps) {
  for (NotSeen& gap : gaps) {
    gap.what.insert(0, "in the baseline, ");
    gap.code.insert(0, "baseline_");
  }
  return gaps;
}

Outcome outcome_of(bool exceeded, const Gaps& gaps) {
  return exceeded ? Outcome::fail : gaps.empty() ? Outcome::pass : Outcome::could_not_tell;
}

// Counts that differ by one in this many are taken for the same.
constexpr std::uint64_t kChanceOfOneIn = 50;

// An older release judged findings against the whole run, and so missed some that a step shows. Such a finding is no
// regression if the run copies no more than the baseline did, and makes the finding's call no more often.
bool older_release_missed(const Finding& finding, const Run& run, const Run& baseline) {
  const Report &now = run.report, &was = baseline.report;
  const auto calls = [&](const Report& report) -> std::uint64_t {
    const auto cost = report.costs.apis.find(diff::detail_of(finding, "api"));
    return cost == report.costs.apis.end() ? 0 : cost->second.calls;
  };
  const auto no_more = [](std::uint64_t is, std::uint64_t were) { return is <= were + were / kChanceOfOneIn; };
  return baseline.is_from_before_phases() && calls(now) > 0 && no_more(calls(now), calls(was)) &&
         no_more(now.totals.all.copies, was.totals.all.copies) && no_more(now.totals.all.bytes, was.totals.all.bytes) &&
         no_more(now.costs.pageable_bytes, was.costs.pageable_bytes);
}

// Older releases did not sample the host, so a baseline without samples is not held against a rule that needs them.
bool baseline_lacks_host(const Finding& finding, const Run& baseline) {
  const auto rule = std::ranges::find(all_rules(), finding.rule, &Rule::id);
  return rule != all_rules().end() && std::ranges::count(rule->needs, Source::host_threads) > 0 &&
         baseline.report.visibility(Source::host_threads) == Visibility::could_not_see;
}

// Whether the suppression names the rule, or one under which an older release reported the same calls.
bool covers_rule(const Suppression& suppression, std::string_view rule, const Finding& finding) {
  return suppression.covers(rule) ||
         std::ranges::any_of(finding.former_rules, [&](const std::string& id) { return suppression.covers(id); });
}

// What a finding adds to a budget on savings.
Ns saving_for(Budget budget, const Finding& finding) {
  if (budget == Budget::saving) return finding.saving.expected;
  const Saving* each = finding.main_step_saving();
  return budget == Budget::step_saving && each != nullptr ? each->expected : 0;
}

class Checker {
 public:
  Checker(const Policy& policy, const Run& run, const BudgetTotals& totals, const Run* baseline)
      : policy_(policy), run_(run), totals_(totals), baseline_(baseline) {}

  Result check() {
    result_ = {.policy = &policy_, .run = &run_, .used = totals_.used(), .notes = run_.report.notes};
    suppress_findings();
    for (const auto& [budget, limit] : policy_.limits) result_.budgets.push_back(check_budget(budget, limit));
    if (baseline_ != nullptr) result_.budgets.push_back(check_baseline());
    const auto any = [&](Outcome outcome) {
      return std::ranges::count(result_.budgets, outcome, &BudgetResult::outcome) > 0;
    };
    const bool sure = any(Outcome::pass) && !any(Outcome::could_not_tell);
    result_.outcome = any(Outcome::fail) ? Outcome::fail : sure ? Outcome::pass : Outcome::could_not_tell;
    return std::move(result_);
  }

 private:
  const Suppression* suppression_of(std::string_view rule, const Site& site, const Finding& finding) {
    const Suppression* first = nullptr;
    for (const Suppression& suppression : policy_.suppressions) {
      if (!covers_rule(suppression, rule, finding) || !suppression.covers(site)) continue;
      result_.used.insert(&suppression);
      if (first == nullptr) first = &suppression;
    }
    return first;
  }

  // A finding that pools several sites is suppressed only if each of them is.
  void suppress_findings() {
    for (const Finding& finding : run_.report.findings) {
      result_.findings.push_back(
          {.finding = &finding, .suppression = suppression_of(finding.rule, finding.site, finding)});
    }
    for (const diff::RuleMatch& rule_match : diff::rule_matches_of(run_, true)) {
      if (rule_match.finding == nullptr || rule_match.is_main_site || (rule_match.figures == nullptr && run_.events))
        continue;
      if (suppression_of(rule_match.rule, *rule_match.site, *rule_match.finding) == nullptr)
        result_of(rule_match.finding).suppression = nullptr;
    }
  }

  FindingResult& result_of(const Finding* finding) { return result_.findings[finding - run_.report.findings.data()]; }

  BudgetResult check_budget(Budget budget, const Limit& limit) {
    BudgetResult checked{.budget = budget, .limit = limit.amount, .share = limit.share};
    if (limit.share) checked.limit = to_ns(*limit.share * static_cast<double>(run_.active));
    const Report& report = run_.report;
    if (is_per_step(budget)) {
      measure_step(checked);
    } else if (budget == Budget::saving) {
      measure_saving(checked, report.saving.expected);
    } else if (budget == Budget::um_faults) {
      checked.gaps = gaps_in(run_, {Source::um_gpu_faults, Source::um_cpu_faults});
      checked.amount = report.totals.um.gpu_faults.value_or(0) + report.totals.um.cpu_faults.value_or(0);
    } else if (budget == Budget::host_faults) {
      checked.gaps = gaps_in(run_, {Source::host_faults, Source::api_calls, Source::copies});
      if (!run_.events) checked.gaps.push_back(lacks_events("the host's page faults in copies"));
      checked.amount = totals_.counted(budget);
      checked.suppressed = totals_.all(budget) - totals_.counted(budget);
    } else if (budget == Budget::waits) {
      measure_waits(checked);
    } else if (budget == Budget::blocked_time) {
      checked.gaps = gaps_in_times(run_);
      subtract_suppressed(checked, report.costs.most_blocked);
    } else {
      checked.gaps = gaps_in_pageable_bytes(run_);
      subtract_suppressed(checked, report.costs.pageable_bytes);
    }
    if (counts_waits(budget) && run_.events && run_.events->uses_jax) checked.gaps.push_back(lacks_waits_of_jax());
    checked.outcome = outcome_of(is_surely_over(checked), checked.gaps);
    if (checked.outcome == Outcome::could_not_tell && checked.amount == 0) checked.amount.reset();
    if (checked.outcome == Outcome::fail) find_contributors(checked);
    return checked;
  }

  // What was seen is the least that happened, except where a light recording estimates it.
  bool is_surely_over(const BudgetResult& checked) const {
    if (!checked.amount || checked.amount <= checked.limit) return false;
    const Report& report = run_.report;
    if (!coverage::is_estimated(report)) return true;
    const Budget budget = checked.budget;
    if (budget != Budget::saving && budget != Budget::step_saving)
      return !is_per_step(budget) && budget != Budget::blocked_time && report.gap(coverage::kCountsDivided) == nullptr;
    const Saving& saving = budget == Budget::saving ? report.saving : report.time.step_saving;
    return share(saving.low, saving.expected) * static_cast<double>(*checked.amount) >
           static_cast<double>(checked.limit.value_or(0));
  }

  void measure_step(BudgetResult& checked) {
    const Budget budget = checked.budget;
    const Loop* loop = run_.loop();
    if (loop == nullptr && budget == Budget::step_waits && keeps_to_waits_in_all(checked)) return;
    if (loop == nullptr) {
      if (checked.share) checked.limit.reset();
      checked.gaps = gaps_in_times(run_);
      if (run_.report.gap(kFilteredOut) == nullptr) checked.gaps.push_back(lacks_loop(run_));
      return;
    }
    if (checked.share) checked.limit = to_ns(*checked.share * static_cast<double>(loop->mean_step()));
    if (budget == Budget::step_saving) {
      measure_saving(checked, run_.report.time.step_saving.expected);
    } else if (budget == Budget::step_time) {
      checked.gaps = gaps_in_times(run_);
      std::erase_if(checked.gaps, diff::hides_only_graphs);
      if (lost_records_of(run_) == nullptr)
        checked.amount = std::max<std::uint64_t>(totals_.all(budget), loop->mean_step());
    } else if (run_.events) {
      checked.gaps = gaps_in_times(run_);
      // A light recording only estimates its steps, and a count for each step must be exact.
      if (coverage::is_estimated(run_.report) && budget != Budget::step_blocked_time) return;
      if (budget == Budget::step_pageable_bytes || budget == Budget::step_waits)
        add_new(checked.gaps, gaps_in_pageable_bytes(run_));
      checked.amount = totals_.counted(budget);
      checked.suppressed = totals_.all(budget) - totals_.counted(budget);
    } else {
      checked.gaps = {lacks_events(budget == Budget::step_waits ? "the waits of one step" : "the copies of one step")};
    }
    if (run_.events && totals_.loops() < std::min(run_.report.ranks, run_.events->working))
      checked.gaps.push_back(lacks_loops_of_ranks(run_.report.ranks - totals_.loops()));
  }

  // No step can wait more often than the whole run does, so this needs no loop.
  bool keeps_to_waits_in_all(BudgetResult& checked) const {
    const std::uint64_t most = diff::bounds_of_waits(run_.report).most;
    if (most > checked.limit || !gaps_in_times(run_).empty() || !gaps_in_pageable_bytes(run_).empty()) return false;
    checked.amount = most;
    return true;
  }

  // Whether a copy blocks depends on the kind of its memory, so that must be known too.
  void measure_waits(BudgetResult& checked) {
    const bool is_light = coverage::is_estimated(run_.report);
    checked.gaps = is_light ? gaps_in(run_, {Source::api_calls}) : gaps_in_times(run_);
    add_new(checked.gaps, gaps_in_pageable_bytes(run_));
    std::erase_if(checked.gaps, [](const NotSeen& gap) { return gap.code == gap_code::graphs_between_windows; });
    if (run_.events && !is_light) {
      checked.amount = totals_.counted(checked.budget);
      checked.suppressed = totals_.all(checked.budget) - totals_.counted(checked.budget);
      return;
    }
    const auto [least, most] = diff::bounds_of_waits(run_.report);
    const std::uint64_t suppressed = run_.events ? totals_.all(checked.budget) - totals_.counted(checked.budget) : 0;
    const std::uint64_t allowed = checked.limit.value_or(0) + suppressed;
    if (most > allowed && least <= allowed) {
      NotSeen gap = lacks_events(fmt::format("where between {} and {} the number of waits lies", least, most));
      return checked.gaps.push_back(is_light ? lacks_order_of_calls(gap.what) : gap);
    }
    const bool has_upper_bound = checked.gaps.empty();
    subtract_suppressed(checked, has_upper_bound && most <= allowed ? most : least);
    if (has_upper_bound && least != most) {
      result_.notes.push_back(fmt::format("{} tells only that the host waited {} to {} times.",
                                          is_light ? "A light recording" : "A summary", least, most));
    }
  }

  void subtract_suppressed(BudgetResult& checked, std::uint64_t total) const {
    if (run_.events)
      checked.suppressed = std::min(total, totals_.all(checked.budget) - totals_.counted(checked.budget));
    checked.amount = total - checked.suppressed;
    if (run_.events || policy_.suppressions.empty() || checked.amount <= checked.limit) return;
    checked.gaps.push_back(
        lacks_events(fmt::format("how much of {} is suppressed", format_amount(checked.budget, total))));
    checked.amount.reset();
  }

  void measure_saving(BudgetResult& checked, Ns all) {
    Ns counted = 0;
    for (const FindingResult& each : result_.findings)
      accumulate(counted, each.counts() ? saving_for(checked.budget, *each.finding) : 0);
    const bool any_suppressed = std::ranges::any_of(result_.findings, &FindingResult::suppression);
    checked.amount = any_suppressed ? std::min(counted, all) : all;
    checked.suppressed = all - *checked.amount;
    checked.gaps = gaps_in_findings();
  }

  void find_contributors(BudgetResult& checked) {
    checked.contributors = totals_.contributors(checked.budget);
    for (FindingResult& each : result_.findings) {
      const Finding& finding = *each.finding;
      if (const Ns saving = saving_for(checked.budget, finding); each.counts() && saving > 0) {
        each.fails = true;
        checked.contributors.push_back({finding.site, finding.rule, static_cast<std::uint64_t>(saving)});
      }
      if (checked.budget != Budget::um_faults || !traits_of_rule(finding.rule).unified_memory) continue;
      std::uint64_t faults = 0;
      for (const char* key : {"gpu_faults", "cpu_faults"}) {
        const auto detail = finding.details.find(key);
        const auto* count = detail == finding.details.end() ? nullptr : std::get_if<std::int64_t>(&detail->second);
        if (count != nullptr) faults += *count;
      }
      if (faults > 0) checked.contributors.push_back({finding.site, finding.rule, faults});
    }
  }

  bool is_rule_suppressed(std::string_view rule) {
    const auto whole_rule = std::ranges::find_if(policy_.suppressions, [&](const Suppression& one) {
      return one.file.empty() && one.function.empty() && one.covers(rule);
    });
    if (whole_rule != policy_.suppressions.end()) result_.used.insert(&*whole_rule);
    return whole_rule != policy_.suppressions.end();
  }

  // Whether the gap may be ignored for this rule. Few file formats and machines supply the data of every rule, so a
  // rule whose data was never available does not count towards the budget, unless there is a sign that it could have
  // found something.
  bool can_ignore_gap(std::string_view rule, const NotSeen& gap) const {
    if (gap.lost || gap.code == gap_code::unknown_memory_kind || gap.code == "host_faults") return false;
    const bool baseline_could = baseline_ != nullptr && gaps_for_rule(*baseline_, rule).empty();
    if (!traits_of_rule(rule).unified_memory) return !baseline_could;
    const auto& kinds = run_.report.totals.by_memory_kind;
    const bool copies_managed = std::ranges::any_of(kinds, [](const auto& entry) {
      return entry.first.first == MemoryKind::managed || entry.first.second == MemoryKind::managed;
    });
    if (copies_managed || (run_.events && run_.events->managed_memory)) return false;
    if (baseline_ != nullptr && baseline_->report.visibility(Source::um_migrations) == Visibility::seen) return false;
    return !baseline_could || (run_.events && run_.events->all_allocations);
  }

  // The gaps in the recording that could hide a finding.
  Gaps gaps_in_findings() {
    Gaps gaps = gaps_in_times(run_);
    if (const NotSeen* unpriced = run_.report.gap(gap_code::unpriced_sites)) gaps.push_back(*unpriced);
    if (!gaps.empty()) return gaps;
    std::string unchecked;
    for (const Rule& rule : all_rules()) {
      Gaps own = gaps_for_rule(run_, rule.id);
      if (own.empty() || is_rule_suppressed(rule.id)) continue;
      std::erase_if(own, [&](const NotSeen& gap) { return can_ignore_gap(rule.id, gap); });
      if (own.empty()) unchecked += fmt::format("{}{}", unchecked.empty() ? "" : ", ", rule.id);
      // The rules for unified memory share their data and the start of their ids.
      const std::string pattern =
          rule.traits.unified_memory ? fmt::format("{}-*", rule.id.substr(0, rule.id.find('-'))) : std::string(rule.id);
      for (NotSeen& gap : own) {
        gap.next_step += fmt::format(" To do without, suppress the rule {}.", pattern);
      }
      add_new(gaps, own);
    }
    const std::string note =
        fmt::format("This capture lacks what these rules need, so they were not checked: {}.", unchecked);
    if (!unchecked.empty() && std::ranges::count(result_.notes, note) == 0) result_.notes.push_back(note);
    return gaps;
  }

  // Without source lines, a new call site looks like more calls at an old one.
  bool may_hide_a_site(const diff::FindingChange& change) const {
    const auto has_no_location = [](const Finding* finding) { return diff::has_no_location(finding->site); };
    if (std::ranges::none_of(change.before, has_no_location) && std::ranges::none_of(change.after, has_no_location))
      return false;
    const auto sum = [](const std::vector<const Finding*>& findings, std::uint64_t Finding::*figure) {
      std::uint64_t total = 0;
      for (const Finding* finding : findings) total += finding->*figure;
      return total;
    };
    if (!change.before.empty()) {
      return sum(change.after, &Finding::count) > sum(change.before, &Finding::count) ||
             sum(change.after, &Finding::bytes) > sum(change.before, &Finding::bytes);
    }
    const bool lost_stacks = std::ranges::count(run_.gaps, "stacks", &NotSeen::code) > 0;
    return lost_stacks &&
           std::ranges::count(baseline_->report.findings, change.after.front()->rule, &Finding::rule) > 0;
  }

  void compare_with_baseline(const diff::FindingChange& change, FindingResult& each, Gaps& gaps) const {
    // The warm-up of a known loop is a finding of its own in some runs, so the loop's finding excuses it.
    each.in_baseline = change.before.empty() ? change.in_steps_before : change.before.front();
    Gaps doubts = change.before.empty() ? of_baseline(change.gaps) : Gaps();
    if (change.maybe_replaced) doubts.push_back(may_be_another(*each.finding, *change.before.front()));
    const bool grew = change.worse && change.status != diff::DiffStatus::could_not_tell;
    const auto has_its_rule = [&](const Finding* was) {
      return was->rule == each.finding->rule || std::ranges::count(was->other_rules, each.finding->rule) > 0;
    };
    if (grew && std::ranges::none_of(change.before, has_its_rule)) {
      each.baseline_state = BaselineState::is_new;
    } else if (!doubts.empty() || may_hide_a_site(change)) {
      each.baseline_state = BaselineState::could_not_tell;
      if (doubts.empty()) doubts.push_back(lacks_lines(*each.finding));
      if (each.counts()) add_new(gaps, doubts);
    } else {
      each.baseline_state = each.in_baseline == nullptr ? BaselineState::is_new : BaselineState::known;
    }
    if (each.baseline_state == BaselineState::is_new && older_release_missed(*each.finding, run_, *baseline_))
      each.baseline_state = BaselineState::known;
    each.fails = each.fails || (each.baseline_state == BaselineState::is_new && each.counts());
  }

  BudgetResult check_baseline() {
    BudgetResult checked{.budget = Budget::new_findings, .limit = 0, .gaps = gaps_in_findings()};
    add_new(checked.gaps, of_baseline(gaps_in_times(*baseline_)));
    std::uint64_t count = 0, gone = 0;
    for (const diff::FindingChange& change : diff::compare_runs(*baseline_, run_).changes) {
      if ((change.status == diff::DiffStatus::fixed || change.cause_fixed) && !change.before.front()->suspected) ++gone;
      for (const Finding* finding : change.after) {
        FindingResult& each = result_of(finding);
        if (baseline_lacks_host(*finding, *baseline_)) {
          each.baseline_state = BaselineState::known;
          result_.notes.push_back(
              fmt::format("The baseline has no samples of the host, so {} was not compared. Renew it.", finding->rule));
          continue;
        }
        compare_with_baseline(change, each, checked.gaps);
        if (each.baseline_state != BaselineState::is_new || finding->suspected) continue;
        ++(each.counts() ? count : checked.suppressed);
      }
    }
    checked.outcome = outcome_of(count > 0, checked.gaps);
    if (checked.outcome != Outcome::could_not_tell) checked.amount = count;
    for (const std::string& note : baseline_->report.notes) result_.notes.push_back("Baseline: " + note);
    if (baseline_->is_from_before_phases() && run_.loop() != nullptr) {
      result_.notes.emplace_back(
          "The baseline comes from a release that knew no steps, and found other things. Renew it to check more "
          "closely.");
    } else if (gone > 0) {
      result_.notes.push_back(fmt::format("{} of the baseline {} fixed. Renew the baseline, or a relapse will pass.",
                                          counted(gone, "finding"), gone == 1 ? "is" : "are"));
    }
    return checked;
  }

  const Policy& policy_;
  const Run& run_;
  const BudgetTotals& totals_;
  const Run* baseline_;
  Result result_;
};

}  // namespace

Result check_run(const Policy& policy, const Run& run, const BudgetTotals& totals, const Run* baseline) {
  return Checker(policy, run, totals, baseline).check();
}

Result unchecked(const Policy& policy, const std::string& error) {
  const Gaps gaps{{.what = "the input", .code = "unreadable", .reason = error}};
  Result result{.policy = &policy};
  for (const auto& [budget, limit] : policy.limits) {
    result.budgets.push_back({.budget = budget,
                              .limit = limit.share ? std::nullopt : std::optional(limit.amount),
                              .share = limit.share,
                              .gaps = gaps});
  }
  if (!policy.baseline.empty()) result.budgets.push_back({.budget = Budget::new_findings, .limit = 0, .gaps = gaps});
  return result;
}

}  // namespace memtoll::check
