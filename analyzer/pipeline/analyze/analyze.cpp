#include "analyzer/pipeline/analyze/analyze.hpp"

#include <algorithm>
#include <iterator>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/maybe_async.hpp"
#include "analyzer/model/light/join_windows.hpp"
#include "analyzer/model/replay/select_findings.hpp"
#include "analyzer/model/timeline/timeline.hpp"
#include "analyzer/model/unified_memory/activity.hpp"
#include "analyzer/model/unified_memory/totals.hpp"
#include "analyzer/pipeline/analyze/costs.hpp"
#include "analyzer/pipeline/analyze/estimate.hpp"
#include "analyzer/pipeline/analyze/meetings.hpp"
#include "analyzer/pipeline/analyze/run_rules.hpp"
#include "analyzer/pipeline/analyze/time_use.hpp"
#include "analyzer/pipeline/coverage/coverage.hpp"
#include "analyzer/pipeline/coverage/failures.hpp"
#include "analyzer/pipeline/coverage/light.hpp"
#include "analyzer/pipeline/coverage/unknown_kinds.hpp"
#include "memtoll/facts.hpp"
#include "memtoll/losses.hpp"
#include "reports/settings/settings.hpp"

namespace memtoll {
namespace {

Interval lifetime_of(const Trace& trace, Interval active) {
  const auto time = [&](std::string_view key, Ns otherwise) {
    return std::clamp<Ns>(trace.facts.number(key).value_or(otherwise), -kMaxTime, kMaxTime);
  };
  return hull(active, {time(fact::process_start_ns, active.start), time(fact::last_seen_ns, active.end)});
}

// The windows of a light recording have been moved in time.
Interval real_activity(const Trace& trace, const Timeline& timeline) {
  if (timeline.whole_run) return timeline.whole_run->active;
  if (!trace.light) return timeline.active;
  return trace.light->real_span(timeline.active);
}

// Takes out the proposals that need no replay.
Proposals take_priced(Proposals& proposals) {
  Proposals taken;
  std::ranges::copy_if(proposals, std::back_inserter(taken), &Proposal::is_priced);
  std::erase_if(proposals, [](const Proposal& proposal) { return proposal.is_priced; });
  return taken;
}

}  // namespace

Report analyze(Trace& trace, const AnalysisObserver& observer) {
  const UmTotals um = um_totals(trace);
  if (trace.light) light::join_windows(trace);
  const Timeline timeline = build_timeline(trace);
  const Interval active = real_activity(trace, timeline);
  const Interval lifetime = lifetime_of(trace, active);
  const bool partly = trace.light || trace.facts.number(fact::paused_ns) || trace.losses.contains(loss::evicted);
  Report report{.wall = length(lifetime), .totals = timeline.totals};
  report.totals.um = um;
  report.processes.push_back({.path = trace.path,
                              .format = trace.format,
                              .facts = trace.facts,
                              .devices = trace.devices,
                              .lifetime = lifetime,
                              .active = active,
                              .gpu_busy = timeline.gpu_busy.total()});
  auto costs =
      maybe_async(timeline.nodes.size() >= kEventsWorthAThread, [&] { measure_costs(trace, timeline, report); });
  Proposals proposals = run_rules({trace, timeline, um::analyze_activity(trace, timeline)});
  const Proposals unpriced = observer ? proposals : Proposals();
  Proposals rare = take_priced(proposals);
  if (timeline.whole_run) share_one_time_costs(timeline, proposals);
  SelectedFindings selected = select_findings(
      timeline, partly ? timeline.recorded_length(timeline.active) : length(lifetime), std::move(proposals));
  costs.get();
  name_settings(trace, timeline, selected);

  if (timeline.whole_run) estimate_findings(trace, timeline, std::move(rare), selected);
  report.time = time_use_of(trace, timeline, selected);
  if (!trace.light && report.processes.front().collective > 0) report.meetings = meetings_of(trace, timeline, selected);
  report.saving = selected.saving;
  report.findings = std::move(selected.findings);
  report.not_worth_fixing = std::move(selected.not_worth_fixing);
  report.processes.edit([&](ProcessSummary& process) { process.saving = selected.saving; });
  if (timeline.whole_run) estimate_report(trace, timeline, report);
  // A rank is slower in its own windows, so light recordings cannot tell which rank holds up the others.
  if (trace.light)
    report.processes.edit([](ProcessSummary& process) { process.kernels = process.collective = process.busy = 0; });
  report.failed_calls = coverage::find_failed_calls(trace);
  std::vector<NotSeen> own = coverage::gaps_of_light_recording(trace, timeline);
  for (const std::optional<NotSeen>& entry :
       {coverage::unknown_memory_kinds(trace, timeline, report.totals), selected.unpriced}) {
    if (entry) own.push_back(*entry);
  }
  Coverage coverage = assess_coverage(trace, report.totals, report.failed_calls, std::move(own));
  report.sources = coverage.sources;
  report.not_seen = std::move(coverage.not_seen);
  if (observer) observer({trace, timeline, unpriced, report, selected.evidence});
  return report;
}

}  // namespace memtoll
