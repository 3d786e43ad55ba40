#include "analyzer/pipeline/diff/host_waits.hpp"

#include <algorithm>
#include <utility>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/model/timeline/dependencies.hpp"
#include "analyzer/model/timeline/timeline.hpp"

namespace memtoll::diff {
namespace {

// Polls never block, and their number depends on timing.
bool is_synchronization(ApiRole role) { return is_wait(role) && !is_poll(role); }

// The last call of a thread.
struct LastCall {
  GroupId group = kNoGroup;
  Ns duration = 0;
  bool blocks = false;
};

}  // namespace

std::vector<HostWaits> host_waits_by_group(const Trace& trace, const Timeline& timeline) {
  std::vector<HostWaits> waits(timeline.groups.size());
  std::vector<LastCall> last_calls(kMaxThreads);
  const bool has_arguments = trace.format == Format::memtoll && trace.source(Source::stacks).recorded();
  const auto blocks = [&](const TimelineNode& node, ApiTraits api) {
    if (node.has_op()) return blocks_by_contract(api, trace.shape(node.shape), node.bytes);
    const bool frees_null = has_arguments && node.address == 0;  // Programs start CUDA with cudaFree(0).
    return is_synchronization(api.role) || (waits_implicitly(api) && !frees_null);
  };
  // A framework makes a blocking copy from an asynchronous copy and a wait for its stream. That is one wait.
  const auto completes_copy = [&](const LastCall& last, ApiTraits api) {
    if (!last.blocks || api.role != ApiRole::stream_wait) return false;
    const ApiTraits before = timeline.groups[last.group].traits;
    return before.role == ApiRole::copy && before.async;
  };
  timeline.nodes.for_each([&](const TimelineNode& node) {
    const ApiTraits api = timeline.groups[node.group].traits;
    if (is_poll(api.role) || (!node.has_call && !node.continues)) return;
    LastCall& last = last_calls[node.thread];
    if (node.has_call) {
      const LastCall before = std::exchange(last, {.group = node.group, .duration = node.end - node.start});
      if (completes_copy(before, api)) return accumulate(waits[before.group].held, last.duration);
    }
    // A batch of copies has several nodes, and counts once if any of them blocks.
    if (last.blocks || last.group == kNoGroup || !blocks(node, api)) return;
    last.blocks = true;
    ++waits[last.group].count;
    accumulate(waits[last.group].held, last.duration);
  });
  return waits;
}

WaitBounds bounds_of_waits(const Report& report) {
  std::uint64_t certain = 0, possible = 0, async_copies = 0;
  for (const auto& [name, cost] : report.costs.apis) {
    const ApiTraits api = api_traits(name);
    if (is_synchronization(api.role)) {
      certain += cost.calls;
    } else if (api.role == ApiRole::copy && api.async) {
      async_copies += cost.calls;
    } else if (waits_implicitly(api) || (!api.async && (api.role == ApiRole::copy || api.role == ApiRole::memset))) {
      possible += cost.calls;
    }
  }
  return {certain, certain + possible + std::min(async_copies, report.totals.pageable_copies)};
}

}  // namespace memtoll::diff
