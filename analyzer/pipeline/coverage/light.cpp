#include "analyzer/pipeline/coverage/light.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzer/base/text.hpp"
#include "analyzer/pipeline/coverage/coverage.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::coverage {
namespace {

constexpr const char* kRecordInFull = "To see all of a run, record it without --light.";

std::string what_windows_hold(const Trace& trace, const Timeline& timeline) {
  Ns kept = 0;
  for (const LightRecording::Piece& piece : trace.light->pieces) accumulate(kept, length(piece.real));
  const Loop* loop = timeline.loop();
  return fmt::format("{}{} in {}", loop != nullptr ? counted(loop->steps, "step") + " and " : "", time_or_zero(kept),
                     counted(trace.light->pieces.size(), "window"));
}

NotSeen between_windows(const Trace& trace, const Timeline& timeline) {
  NotSeen entry{.what = "the GPU's work between windows",
                .sources = {Source::kernels, Source::host_faults, Source::host_threads},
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
  entry.reason = fmt::format(
      "This light recording counted every copy, wait and allocation. Steps, kernels, times and savings are estimated "
      "from {}, and their ranges allow for that.",
      windows);
  if (trace.facts.number(fact::ranks).value_or(0) > 1) entry.reason += " Ranks are not compared.";
  constexpr std::size_t kFewWindows = 5;
  if (trace.light->pieces.size() < kFewWindows)
    entry.next_step = "A longer run gives more windows. For a short one, record without --light.";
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

std::vector<NotSeen> gaps_of_light_recording(const Trace& trace, const Timeline& timeline) {
  if (!trace.light) return {};
  std::vector<NotSeen> gaps{between_windows(trace, timeline)};
  if (!timeline.whole_run) return gaps;
  if (timeline.whole_run->graph_launches + timeline.whole_run->maybe_captured > 0)
    gaps.push_back(graphs_between_windows(timeline));
  if (trace.light->cut_counts) {
    gaps.push_back({.what = "the exact counts at the ends of this part",
                    .sources = {Source::copies, Source::api_calls},
                    .code = "counts_divided",
                    .reason = "A light recording sums its calls over a few seconds. Sums that reach past the filter's "
                              "times were divided in proportion.",
                    .next_step = "For exact counts, drop the filter."});
  }
  return gaps;
}

}  // namespace memtoll::coverage
