#include "analyzer/model/unified_memory/buffers.hpp"

#include <algorithm>
#include <iterator>
#include <set>

namespace memtoll::um {
namespace {

constexpr std::size_t kMostLive = 1 << 17;  // Pages of further allocations are named by their address alone.

}  // namespace

void Buffers::advance_to(Ns time) {
  for (; !next_.done() && next_.peek().time <= time; next_.advance()) {
    const Allocation& edits = next_.peek();
    const bool managed = edits.kind == MemoryKind::managed;
    if (!managed && edits.kind != MemoryKind::device) continue;
    Level& level = managed ? managed_ : device_[edits.device];
    if (edits.released) {
      const auto gone = live_.extract(edits.address);
      level.now -= std::min(level.now, gone ? gone.mapped().buffer.bytes : edits.bytes);
      continue;
    }
    level.now += edits.bytes;
    level.peak = std::max(level.peak, level.now);
    if (managed && live_.size() < kMostLive) {
      live_[edits.address] = {{edits.address, edits.bytes, edits.call}, ++lifetimes_};
    }
  }
}

void Buffers::place(PageEvent& page_event) {
  advance_to(page_event.time.start);
  auto found = live_.upper_bound(page_event.address);
  const auto holds = [&](const Buffer& buffer) { return page_event.address - buffer.base < buffer.bytes; };
  if (found != live_.begin() && holds(std::prev(found)->second.buffer)) {
    --found;
    // A small buffer can start inside a page.
  } else if (found == live_.end() || found->first - page_event.address >= kPage) {
    return;
  }
  page_event.buffer = found->second.buffer;
  page_event.lifetime = found->second.lifetime;
}

void Buffers::finish(Activity& activity) {
  advance_to(kMaxTime);
  activity.peak_managed_bytes = managed_.peak;
  for (auto& [device, pressure] : activity.pressure) pressure.peak_device_bytes = device_[device].peak;
}

void locate_buffers(const Trace& trace, Activity& activity) {
  std::set<CallId> wanted;
  const auto want = [&](const Extents& extents) {
    for (const Extent& extent : extents.worst) wanted.insert(extent.buffer.call);
  };
  want(activity.thrashing);
  for (const auto& [key, extents] : activity.stalls) want(extents);
  for (const auto& [device, pressure] : activity.pressure) want(pressure.evicted);

  decltype(Trace::calls)::Cursor calls(trace.calls);
  for (const CallId id : wanted) {
    while (!calls.done() && calls.peek().id < id) calls.advance();
    if (calls.done() || calls.peek().id != id || calls.peek().stack == 0) continue;
    activity.allocation_sites[id] = locate(trace, calls.peek().stack, calls.peek().api).site;
  }
}

}  // namespace memtoll::um
