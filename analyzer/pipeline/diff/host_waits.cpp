#include "analyzer/pipeline/diff/host_waits.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/model/timeline/dependencies.hpp"
#include "analyzer/model/timeline/timeline.hpp"

namespace memtoll::diff {
namespace {

// The last call of a thread.
struct LastCall {
  GroupId group = kNoGroup;
  Ns duration = 0;
  bool blocks = false;
};

bool is_async_copy(ApiTraits api) { return api.role == ApiRole::copy && api.async; }

// Without source lines, the function stands for the line. Without a stack, nothing tells two sites apart.
bool is_same_line(const Site& one, const Site& other) {
  if (one.file != other.file || one.line != other.line) return false;
  if (one.file.empty() && !one.module.empty() && one.function != other.function) return false;
  if (!one.library || !other.library) return !one.library && !other.library;
  return one.library->file == other.library->file && one.library->line == other.library->line;
}

// The start times, in order, of the waits that follow an asynchronous copy and are known to name another stream. The
// timeline does not keep the stream of a wait.
std::vector<Ns> waits_for_other_streams(const Trace& trace) {
  std::vector<Ns> starts;
  std::unordered_map<NameId, ApiTraits> traits;
  std::unordered_map<std::uint32_t, std::uint32_t> copy_streams;  // By thread. It is 0 after any other call.
  decltype(trace.ops)::Cursor ops(trace.ops);
  trace.calls.for_each([&](const Call& call) {
    const auto [known, added] = traits.try_emplace(call.api);
    if (added) known->second = api_traits(trace.name(call.api));
    const ApiTraits api = known->second;
    if (is_poll(api.role)) return;
    while (!ops.done() && ops.peek().call < call.id) ops.advance();
    const bool copies = is_async_copy(api) && !ops.done() && ops.peek().call == call.id;
    const std::uint32_t own = copies ? trace.shape(ops.peek().shape).stream : 0;
    const std::uint32_t before = std::exchange(copy_streams[call.thread], own);
    if (api.role == ApiRole::stream_wait && before != 0 && call.stream != 0 && call.stream != before)
      starts.push_back(call.start);
  });
  std::ranges::sort(starts);
  return starts;
}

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
  // A framework makes a blocking copy from an asynchronous copy and a wait for its stream, on one line. That is one
  // wait.
  const std::vector<Ns> other_streams = waits_for_other_streams(trace);
  const auto completes_copy = [&](const LastCall& last, const TimelineNode& node) {
    const Group& wait = timeline.groups[node.group];
    if (!last.blocks || wait.traits.role != ApiRole::stream_wait) return false;
    const Group& copy = timeline.groups[last.group];
    return is_async_copy(copy.traits) && is_same_line(timeline.location(copy).site, timeline.location(wait).site) &&
           !std::ranges::binary_search(other_streams, node.start);
  };
  timeline.nodes.for_each([&](const TimelineNode& node) {
    const ApiTraits api = timeline.groups[node.group].traits;
    if (is_poll(api.role) || (!node.has_call && !node.continues)) return;
    LastCall& last = last_calls[node.thread];
    if (node.has_call) {
      const LastCall before = std::exchange(last, {.group = node.group, .duration = node.end - node.start});
      if (completes_copy(before, node)) return accumulate(waits[before.group].held, last.duration);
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
    } else if (is_async_copy(api)) {
      async_copies += cost.calls;
    } else if (waits_implicitly(api) || (!api.async && (api.role == ApiRole::copy || api.role == ApiRole::memset))) {
      possible += cost.calls;
    }
  }
  return {certain, certain + possible + std::min(async_copies, report.totals.pageable_copies)};
}

}  // namespace memtoll::diff
