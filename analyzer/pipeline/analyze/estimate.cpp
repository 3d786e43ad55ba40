#include "analyzer/pipeline/analyze/estimate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analyzer/base/text.hpp"
#include "memtoll/facts.hpp"

namespace memtoll {
namespace {

// Windows can differ from the rest of the run in ways that their steps do not show. One window is assumed to be off by
// this share at least.
constexpr double kLeastErrorOfAWindow = 0.25;
constexpr double kLargestError = 0.9;
constexpr double kNotableScale = 1.05;
// A loop may outlast the steps that its windows show by this share, as chance allows.
constexpr double kUnexplainedByChance = 0.15;

using light::times;

// The share by which the windows' mean may differ from the run's. Steps of one window are alike, so each window counts
// as one sample, which varies as much as single steps do.
double sampling_error(const Trace& trace, const Timeline& timeline, const Finding& finding) {
  const Interval span = trace.light->real_span(finding.span);
  const auto windows = std::ranges::count_if(trace.light->pieces, [&](const LightRecording::Piece& piece) {
    return piece.real.start <= span.end && span.start < piece.real.end;
  });
  double squares = 0;
  const Loop* loop = finding.phase == Phase::loop ? timeline.loop() : nullptr;
  if (loop != nullptr) {
    for (const Ns time : loop->step_times)
      squares += std::pow(share(time, loop->mean_step()) - 1, 2) / static_cast<double>(loop->step_times.size());
  }
  const double of_one_window = loop != nullptr ? std::max(kLeastErrorOfAWindow, 2 * std::sqrt(squares)) : 1;
  return std::min(kLargestError, of_one_window / std::sqrt(std::max<double>(1, windows)));
}

// The error of sampling and that of the replay are independent, so their squares add up.
Saving widened(Saving saving, double error) {
  const auto reach = [&](Ns bound) { return to_ns(std::hypot(bound - saving.expected, error * saving.expected)); };
  return {std::max<Ns>(0, saving.expected - reach(saving.low)), saving.expected, saving.expected + reach(saving.high)};
}

light::Scale scale_of(const Timeline& timeline, const Proposal& proposal) {
  std::vector<GroupId> groups;
  for (const auto& [group, edit] : proposal.edits.high.by_group) groups.push_back(group);
  return proposal.is_priced ? light::Scale() : light::scale_of(timeline, groups, proposal.finding.phase);
}

void scale_calls(Finding& finding, light::Scale scale) {
  finding.count = times(finding.count, scale.calls);
  finding.bytes = times(finding.bytes, scale.bytes);
  finding.blocked = times(finding.blocked, scale.bytes);
  finding.waited = times(finding.waited, scale.calls);
}

void estimate_finding(const Trace& trace, const Timeline& timeline, std::span<const GroupId> groups, Finding& finding) {
  const light::Scale scale = light::scale_of(timeline, groups, finding.phase);
  const double steps = finding.phase == Phase::loop ? timeline.whole_run->steps : scale.calls;
  const double error = sampling_error(trace, timeline, finding) * std::sqrt(1 - 1 / scale.bytes);
  finding.saving = widened(finding.saving.scaled(scale.bytes), error);
  if (finding.step_saving)
    finding.step_saving = widened(finding.step_saving->scaled(scale.bytes / steps), error).at_most(finding.step_time);
  finding.steps = times(finding.steps, steps);
  finding.span = trace.light->real_span(finding.span);
  finding.details["count_in_windows"] = static_cast<std::int64_t>(finding.count);
  const std::uint64_t seen = finding.count;
  scale_calls(finding, scale);
  if (finding.count == seen && seen > 0) return;
  if (finding.phase == Phase::loop) finding.once = false;
  if (scale.bytes < kNotableScale) return;
  finding.what +=
      fmt::format(" That is what the windows hold. The whole run has about {:.1f} times as much.", scale.bytes);
}

void estimate_time_use(const Trace& trace, const light::WholeRun& run, TimeUse& use) {
  for (Ns& time : use.parts.times) time = times(time, run.steps);
  std::erase_if(use.large_costs, [&](const LargeCost& cost) { return cost.phase != Phase::loop; });
  for (LargeCost& cost : use.large_costs) {
    cost.time = times(cost.time, run.steps);
    cost.calls = times(cost.calls, run.steps);
  }
  const auto unexplained = [&](Interval real, Ns explained) {
    const Ns paused = std::clamp<Ns>(trace.facts.number(fact::paused_ns).value_or(0), 0, kMaxTime);
    const Ns rest = length(real) - paused - explained;
    return share(rest, length(real)) > kUnexplainedByChance ? rest : 0;
  };
  if (!use.loop) {
    use.parts[TimePart::not_recorded] =
        unexplained(run.active, std::reduce(use.parts.times.begin(), use.parts.times.end()));
    return;
  }
  Loop& loop = *use.loop;
  const double scale = share(times(loop.steps, run.steps), loop.steps);
  const auto scale_level = [&](LoopLevel& level) {
    level = {times(level.steps, scale), level.median_step, run.loop.start, times(level.duration, scale)};
  };
  scale_level(loop);
  std::ranges::for_each(loop.inner, scale_level);
  loop.paused = times(loop.paused, scale);
  // Windows can miss the time between steps, as between epochs or requests.
  const Ns rest = unexplained(run.loop, loop.duration);
  loop.duration += rest;
  use.parts[TimePart::not_recorded] += rest;
  loop.issued = run.loop;
  loop.typical_step = trace.light->real_span(loop.typical_step);
  use.start_up = std::max<Ns>(0, run.loop.start - run.active.start);
  use.teardown = std::max<Ns>(0, run.active.end - std::max(run.loop.end, loop.span().end));  // The GPU can lag.
}

}  // namespace

void share_one_time_costs(const Timeline& timeline, std::vector<Proposal>& proposals) {
  for (Proposal& proposal : proposals) {
    const double scale = scale_of(timeline, proposal).bytes;
    for (const Bound bound : kBounds) {
      Ns& cost = proposal.edits[bound].cost;
      if (cost > 0 && !proposal.cost_grows && proposal.finding.phase == Phase::loop) cost = times(cost, 1 / scale);
    }
  }
}

void estimate_findings(const Trace& trace, const Timeline& timeline, std::vector<Proposal> rare,
                       SelectedFindings& selected) {
  auto groups = selected.evidence.begin();
  for (auto* findings : {&selected.findings, &selected.not_worth_fixing}) {
    for (Finding& finding : *findings) estimate_finding(trace, timeline, *groups++, finding);
  }
  selected.saving = {};
  for (const Finding& finding : selected.findings) {
    if (!finding.suspected) selected.saving += finding.saving;
  }
  std::erase_if(rare, [&](const Proposal& proposal) {
    const auto is_its_own = [&](GroupId group) { return proposal.edits.high.by_group.contains(group); };
    return std::ranges::any_of(selected.evidence,
                               [&](const auto& some) { return std::ranges::any_of(some, is_its_own); });
  });
  for (Proposal& proposal : rare) {
    const auto place =
        static_cast<std::ptrdiff_t>(proposal.always_report ? selected.findings.size() : selected.evidence.size());
    selected.evidence.emplace(selected.evidence.begin() + place);
    selected.head_starts.emplace(selected.head_starts.begin() + place);
    (proposal.always_report ? selected.findings : selected.not_worth_fixing).push_back(std::move(proposal.finding));
  }
}

Finding for_whole_run(const Timeline& timeline, const Proposal& proposal) {
  Finding finding = proposal.finding;
  scale_calls(finding, scale_of(timeline, proposal));
  return finding;
}

void estimate_report(const Trace& trace, const Timeline& timeline, Report& report) {
  const light::WholeRun& run = *timeline.whole_run;
  estimate_time_use(trace, run, report.time);
  for (auto* findings : {&report.findings, &report.not_worth_fixing}) {
    for (Finding& finding : *findings) {
      if (finding.main_step_saving() != nullptr && report.time.loop) finding.step_time = report.time.loop->mean_step();
    }
  }
  Totals totals = run.totals;
  for (GroupId id = 0; id < timeline.groups.size(); ++id) {
    const Group& group = timeline.groups[id];
    const std::uint64_t count = times(group.sums.count, light::scale_of(timeline, id).calls);
    if (group.has_op && group.kind == OpKind::kernel) totals.kernels += count;
    if (group.has_op && group.kind == OpKind::memset) totals.memsets += count;
  }
  for (const auto& [api, cost] : report.costs.apis) totals.calls += is_counted(api_traits(api).role) ? 0 : cost.calls;
  totals.um = report.totals.um;
  report.totals = std::move(totals);
  report.processes.edit([&](ProcessSummary& process) {
    process.gpu_busy = std::min(times(process.gpu_busy, run.steps), length(run.active));
  });
}

}  // namespace memtoll
