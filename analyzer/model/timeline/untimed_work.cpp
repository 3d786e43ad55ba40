#include "analyzer/model/timeline/untimed_work.hpp"

#include <algorithm>

#include "analyzer/model/timeline/dependencies.hpp"

namespace memtoll {
namespace {

// Any later node may depend on an operation without times, through an event or the legacy default stream. Only this
// many nodes are assumed to. Otherwise, one such operation in a stream that is never used again would leave the rest of
// the run out of all savings.
constexpr std::uint64_t kNodesInDoubt = 16;
// A stall that delays a wait or an operation by less than this is like the usual latency, and changes no saving.
constexpr Ns kNotableStall = 100 * kMicrosecond;
// Bounds the time and memory spent on each node. Further streams are assumed to be busy until the end of the run.
constexpr std::size_t kMostStreams = 1024;

std::uint8_t gpu_of(const Shape& shape) { return static_cast<std::uint32_t>(shape.device) % kMaxGpus; }

}  // namespace

void UntimedWork::mark(TimelineNode& node, const Call& call, ApiTraits api, const Shape* shape) {
  Thread& thread = threads_[node.thread];
  const std::uint32_t stream = shape != nullptr ? shape->stream : call.stream != 0 ? call.stream : thread.stream;
  node.untimed_wait = node.queues_untimed || (thread.after_untimed_wait && is_wait(api.role));
  if (!unfinished_.empty()) {
    node.after_untimed = true;
    if (++nodes_since_queued_ <= kNodesInDoubt || may_wait_for_operations(node, api, stream)) node.untimed_wait = true;
    close_what_has_ended(node, api, stream);
  }
  if (!stalled_.empty() && waited_for_stall(node, api, stream)) node.untimed_wait = true;

  if (api.role == ApiRole::stream_stall && stalled_.size() < kMostStreams) stalled_.insert(stream);
  if (shape != nullptr && node.queues_untimed) {
    open(*shape, node.start);
    if (blocks_by_contract(api, *shape, node.bytes)) close(stream, node.end);
  }
  if (!node.has_call) return;
  if (shape != nullptr) thread.stream = stream;
  // Frameworks wait straight after a copy. That wait belongs to the copy, and must not become a finding of its own.
  if (api.role != ApiRole::other) thread.after_untimed_wait = node.untimed_wait && api.role == ApiRole::copy;
}

void UntimedWork::finish(Ns end) {
  for (const auto& [stream, work] : unfinished_) occupancy_.add_untimed({work.queued, end});
}

void UntimedWork::open(const Shape& shape, Ns queued) {
  nodes_since_queued_ = 0;
  if (unfinished_.size() < kMostStreams) {
    unfinished_.try_emplace(shape.stream, Unfinished{queued, gpu_of(shape)});
  } else if (!unfinished_.contains(shape.stream)) {
    occupancy_.add_untimed({queued, kMaxTime});
  }
}

void UntimedWork::close(std::uint32_t stream, Ns ended_by) {
  if (const auto work = unfinished_.extract(stream)) occupancy_.add_untimed({work.mapped().queued, ended_by});
}

bool UntimedWork::may_wait_for_operations(const TimelineNode& node, ApiTraits api, std::uint32_t stream) const {
  if (api.role == ApiRole::device_wait || waits_implicitly(api))
    return std::ranges::any_of(unfinished_, [&](const auto& entry) { return entry.second.gpu == node.gpu; });
  return (node.has_op() || is_wait(api.role)) && unfinished_.contains(stream);
}

// A wait for an event proves nothing: the event may have been recorded before the work was queued.
void UntimedWork::close_what_has_ended(const TimelineNode& node, ApiTraits api, std::uint32_t stream) {
  if (node.has_op() && !node.continues) close(stream, node.op_start);
  if (api.role == ApiRole::stream_wait) close(stream, node.end);
  if (api.role != ApiRole::device_wait) return;
  for (auto next = unfinished_.begin(); next != unfinished_.end();) {
    const auto [each, work] = *next++;
    if (work.gpu == node.gpu) close(each, node.end);
  }
}

// Libraries queue many short host functions, so only a delay that shows in the times counts.
bool UntimedWork::waited_for_stall(const TimelineNode& node, ApiTraits api, std::uint32_t stream) {
  if (node.has_op())
    return stalled_.erase(stream) > 0 && node.op_start - std::max(node.ready, node.start) > kNotableStall;
  if (!is_wait(api.role)) return false;
  if (api.role == ApiRole::device_wait) stalled_.clear();
  if (api.role == ApiRole::stream_wait) stalled_.erase(stream);
  return node.own() > kNotableStall;
}

}  // namespace memtoll
