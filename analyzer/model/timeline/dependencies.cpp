#include "analyzer/model/timeline/dependencies.hpp"

#include <algorithm>

#include "analyzer/model/timeline/group.hpp"

namespace memtoll {
namespace {

// GPU times are converted to the host's clock, and may be off by this much.
constexpr Ns kClockSlack = 20 * kMicrosecond;
// An idle GPU starts queued work within this time of the call's return.
constexpr Ns kStartLatency = 20 * kMicrosecond;
// A call that only queues work returns within this time.
constexpr Ns kQueuingCall = 10 * kMicrosecond;
// If this many operations are pending, a slow call is assumed to wait for room in the driver's queue.
constexpr std::size_t kDeepQueue = 256;
// The driver stages a pageable copy up to this size without waiting for the stream.
constexpr std::uint64_t kStagedAtOnce = 1 << 20;

void hold(TimelineNode& node, BlockKind how) {
  node.blocking = how;
  node.waited = std::clamp<Ns>(node.ready - node.start, 0, node.end - node.start);
}

}  // namespace

bool blocks_by_contract(ApiTraits api, const Shape& shape, std::uint64_t bytes) {
  if (api.role == ApiRole::memset) return !api.async && shape.dst == MemoryKind::pinned;
  if (api.role != ApiRole::copy || shape.direction == Direction::dtod || shape.direction == Direction::ptop) {
    return false;
  }
  return !api.async || shape.dst == MemoryKind::pageable ||
         (shape.src == MemoryKind::pageable && bytes > kStagedAtOnce);
}

void DependencyBuilder::link(TimelineNode& node, const Call& call, ApiTraits api, const Shape* shape) {
  ++index_;
  while (!pending_.empty() && (pending_.front().done < node.start || pending_.size() > kMaxNodeOffset))
    pending_.pop_front();
  node.ready = -kMaxTime;
  node.gpu = shape != nullptr ? static_cast<std::uint32_t>(shape->device) % kMaxGpus : gpu_of_thread_[node.thread];
  if (node.queues_untimed) {
    node.after_other = follow(node, gpus_[node.gpu].latest);
    gpu_of_thread_[node.thread] = node.gpu;
  } else if (shape != nullptr) {
    link_op(node, *shape);
    if (node.has_call) hold_for_op(node, api, *shape);
    if (node.has_call) gpu_of_thread_[node.thread] = node.gpu;
  } else if (is_wait(api.role)) {
    link_wait(node, call, api.role);
  } else if (api.role == ApiRole::event_record && call.address != 0 && (call.stream != 0 || api.context_wide)) {
    events_[call.address] = api.context_wide ? gpus_[node.gpu].latest : streams_[call.stream];
  } else if (api.role == ApiRole::stream_wait_event) {
    link_stream_wait(node, call, api);
  } else if (waits_implicitly(api)) {
    link_implicit_wait(node);
  }
}

void DependencyBuilder::link_op(TimelineNode& node, const Shape& shape) {
  Mark& tail = streams_[shape.stream];
  // Two threads can enter their calls in one order and reach the stream in the other.
  if (tail.done <= node.op_end) node.after_stream = follow(node, tail);

  Gpu& gpu = gpus_[node.gpu];
  Mark& engine = gpu.engines[shape.direction == Direction::htod   ? inbound
                             : shape.direction == Direction::dtoh ? outbound
                                                                  : compute];
  if (shape.kind == OpKind::kernel && engine.done <= node.op_end && engine.index != tail.index) {
    node.shared = std::max<Ns>(0, engine.done - node.op_start);
  }
  if (engine.done - node.shared <= node.op_start)
    node.after_engine = follow(node, {engine.index, engine.done - node.shared});

  // If none of the above explains a late start, the cause is the legacy default stream or an event that the capture
  // lacks.
  const Ns free_from = std::max(node.ready, node.start);
  if (node.op_start > free_from + kStartLatency) {
    const Mark other = last_ended_by(node.op_start);
    if (other.done > free_from) node.after_other = follow(node, other);
  }

  // The capture does not say which context was told to wait for the event. An operation that started before the event
  // completed must belong to another context.
  if (node.after_other == 0 && gpu.awaited.index > tail.index && gpu.awaited.done <= node.op_start)
    node.after_other = follow(node, gpu.awaited);

  const Mark own{index_, node.op_end};
  tail = {index_, node.after_stream != 0 ? std::max(tail.done, own.done) : own.done};
  engine = own;
  if (own.done >= gpu.latest.done) gpu.latest = own;
  if (pending_.empty() || pending_.back().done <= own.done) {
    pending_.push_back(own);
  } else {
    pending_.insert(std::ranges::upper_bound(pending_, own.done, {}, &Mark::done), own);
  }
}

void DependencyBuilder::hold_for_op(TimelineNode& node, ApiTraits api, const Shape& shape) const {
  const Ns duration = node.end - node.start;
  const bool outlasted_queue = node.end + kClockSlack >= node.ready;
  const bool may_block = api.role == ApiRole::memset || shape.src == MemoryKind::pageable;
  const bool seen_to_block = may_block && node.ready - node.start > 5 * kQueuingCall;
  if (outlasted_queue && (seen_to_block || blocks_by_contract(api, shape, node.bytes))) {
    hold(node, BlockKind::stream);
  } else if (pending_.size() >= kDeepQueue && duration > kQueuingCall && shape.src != MemoryKind::pageable) {
    node.waited = duration - kQueuingCall / 2;
  }
}

void DependencyBuilder::link_wait(TimelineNode& node, const Call& call, ApiRole role) {
  const Mark* named = nullptr;
  if (role == ApiRole::device_wait) {
    named = &gpus_[node.gpu].latest;
  } else if (role == ApiRole::stream_wait || role == ApiRole::stream_poll) {
    if (call.stream != 0) named = &streams_[call.stream];
  } else if (const auto event = events_.find(call.address); event != events_.end()) {
    named = &event->second;
  }

  const bool fits = named != nullptr && named->done <= node.end + kClockSlack;
  if (is_poll(role) && named != nullptr && !fits) return;  // The poll returned before the work had ended.
  // The legacy default stream also waits for other streams, so the named stream or event may not explain the wait.
  const Mark seen = last_ended_by(node.end + (fits ? 0 : kClockSlack / 4));
  const bool explains =
      fits && (node.end - std::max(named->done, node.start) < 5 * kClockSlack || seen.done <= named->done);
  const Mark& latest = gpus_[node.gpu].latest;
  node.after_stream = follow(node, explains ? *named : latest.done < node.start && seen.index == 0 ? latest : seen);
  hold(node, explains && role == ApiRole::device_wait ? BlockKind::device : BlockKind::stream);
  const Mark& kernel = gpus_[node.gpu].engines[compute];
  node.lags = kernel.done > node.end && index_ - kernel.index < node.after_stream;
}

void DependencyBuilder::link_implicit_wait(TimelineNode& node) const {
  const Mark& latest = gpus_[node.gpu].latest;
  if (latest.done > node.end + kClockSlack) return;
  follow(node, latest);
  hold(node, BlockKind::device);
}

void DependencyBuilder::link_stream_wait(TimelineNode& node, const Call& call, ApiTraits api) {
  const auto event = events_.find(call.address);
  if (event == events_.end()) return;
  if (api.context_wide) {
    node.after_other = follow(node, event->second);
    gpus_[node.gpu].awaited = {index_, node.ready};
  }
  if (call.stream == 0) return;
  Mark& tail = streams_[call.stream];
  node.after_stream = follow(node, tail);
  node.after_other = follow(node, event->second);
  tail = {index_, node.ready};
}

NodeOffset DependencyBuilder::follow(TimelineNode& node, const Mark& mark) const {
  if (mark.index == 0 || index_ - mark.index > kMaxNodeOffset) return 0;
  node.ready = std::max(node.ready, mark.done);
  return static_cast<NodeOffset>(index_ - mark.index);
}

DependencyBuilder::Mark DependencyBuilder::last_ended_by(Ns time) const {
  const auto after = std::ranges::upper_bound(pending_, time, {}, &Mark::done);
  return after == pending_.begin() ? Mark{} : *(after - 1);
}

}  // namespace memtoll
