#include "analyzer/pipeline/coverage/light.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzer/base/text.hpp"
#include "analyzer/pipeline/coverage/coverage.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::coverage {
namespace {

constexpr double kManyOutsideSteps = 0.25;
constexpr const char* kRecordInFull = "To see all of a run, record it without --light.";

std::string what_windows_hold(const Trace& trace, const Timeline& timeline) {
  const Ns kept = timeline.recorded_length(timeline.active);
  const Loop* loop = timeline.loop();
  return fmt::format("{}{} in {}", loop != nullptr ? counted(loop->steps, "step") + " and " : "", time_or_zero(kept),
                     counted(trace.light->pieces.size(), "window"));
}

double share_outside_steps(const light::WholeRun& run) {
  double all = 0, outside = 0;
  for (const light::CountedCalls& calls : run.calls) {
    if (!calls.is_copy && !is_wait(calls.role)) continue;
    all += static_cast<double>(calls.calls);
    if (calls.phase != Phase::loop || calls.is_rare) outside += static_cast<double>(calls.calls);
  }
  return share(outside, all);
}

NotSeen between_windows(const Trace& trace, const Timeline& timeline) {
  NotSeen entry{
      .what = "the GPU's work between windows",
      .sources = {Source::kernels, Source::allocations, Source::nvtx, Source::host_faults, Source::host_threads},
      .code = std::string(gap_code::between_windows),
      .next_step = kRecordInFull};
  const std::string windows = what_windows_hold(trace, timeline);
  if (!timeline.whole_run) {
    entry.sources = all_sources();
    entry.reason = fmt::format(
        "Between its windows, a light recording knows neither a call's GPU nor its NVTX range. So with this filter, "
        "the "
        "figures cover only {}.",
        windows);
    return entry;
  }
  const bool has_loop = timeline.loop() != nullptr;
  entry.reason = has_loop ? fmt::format(
                                "This light recording counted the copies, waits and allocations. Steps, kernels, times "
                                "and savings are estimated from {}, and the ranges allow for that.",
                                windows)
                          : fmt::format(
                                "This light recording counted the copies, waits and allocations. It found no steps to "
                                "scale from, so its kernels and times are only those of {}.",
                                windows);
  if (const double outside = share_outside_steps(*timeline.whole_run); has_loop && outside > kManyOutsideSteps) {
    entry.reason +=
        fmt::format(" But {} of the counted calls are no part of those steps, so the estimates can be far off.",
                    format_percent(outside));
  }
  if (trace.facts.number(fact::ranks).value_or(0) > 1) entry.reason += " Ranks are not compared.";
  constexpr std::size_t kFewWindows = 5;
  if (trace.light->pieces.size() < kFewWindows)
    entry.next_step =
        "For more windows, record for longer, or with --light-window and --light-period. To see all of a run, record "
        "it without --light.";
  return entry;
}

NotSeen graphs_between_windows(const Timeline& timeline) {
  const light::WholeRun& run = *timeline.whole_run;
  CopyTotal seen;
  for (const Group& group : timeline.groups) {
    if (group.is_copy() && group.in_graph) seen = {seen.copies + group.sums.count, seen.bytes + group.sums.bytes};
  }
  std::string reason = fmt::format(
      "The copies in its {} are in no total. The windows have {}.",
      counted(run.graph_launches, "graph launch", "graph launches"),
      seen.copies == 0 ? "none" : fmt::format("{} ({})", format_count(seen.copies), format_bytes(seen.bytes)));
  if (run.maybe_captured > 0) {
    reason += fmt::format(" The totals also leave out {} queued while a graph was being captured.",
                          counted(run.maybe_captured, "copy that was", "copies that were"));
  }
  return {.what = "the copies inside CUDA graphs",
          .sources = {Source::copies},
          .code = std::string(gap_code::graphs_between_windows),
          .reason = std::move(reason),
          .next_step = kRecordInFull};
}

}  // namespace

bool is_estimated(const Report& report) {
  const NotSeen* gap = report.gap(gap_code::between_windows);
  return gap != nullptr && !gap->touches(Source::copies);
}

std::vector<NotSeen> gaps_of_light_recording(const Trace& trace, const Timeline& timeline) {
  if (!trace.light) return {};
  std::vector<NotSeen> gaps{between_windows(trace, timeline)};
  if (!timeline.whole_run) return gaps;
  if (timeline.whole_run->graph_launches + timeline.whole_run->maybe_captured > 0)
    gaps.push_back(graphs_between_windows(timeline));
  if (trace.light->cut_counts) {
    gaps.push_back({.what = "the exact counts at the ends of this part",
                    .sources = {Source::copies, Source::api_calls},
                    .code = std::string(kCountsDivided),
                    .reason = "A light recording sums its calls over a few seconds. Sums that reach past the filter's "
                              "times were divided in proportion.",
                    .next_step = "For exact counts, drop the filter."});
  }
  return gaps;
}

}  // namespace memtoll::coverage
