#include "analyzer/model/timeline/dependencies.hpp"

#include <algorithm>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/model/timeline/group.hpp"
#include "memtoll/facts.hpp"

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
// A copy this short takes no turn on its engine that could hold up another stream.
constexpr Ns kBriefCopy = 5 * kMicrosecond;
// Threads compete for the driver if their pageable copies are at most this far apart.
constexpr Ns kCompeting = kMillisecond;
// The driver stages at least this many bytes in a second.
constexpr double kSlowestStaging = 2e9;
// This many are assumed where the capture does not say. Only the smallest embedded GPUs have fewer.
constexpr std::int64_t kFewestMultiprocessors = 16;

// Returns 0 if the launch's shape is not known.
std::uint64_t blocks_of(const Shape& shape) {
  constexpr std::uint32_t kMany = 1 << 16;
  std::uint64_t blocks = shape.kind == OpKind::kernel ? 1 : 0;
  for (const std::uint32_t size : shape.grid) blocks *= std::min(size, kMany);
  return blocks;
}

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

DependencyBuilder::DependencyBuilder(const Trace& trace) {
  for (Gpu& gpu : gpus_) gpu.multiprocessors = kFewestMultiprocessors;
  for (const auto& [device, facts] : trace.devices) {
    if (const std::int64_t count = facts.number(fact::multiprocessors).value_or(0); count > 0)
      gpus_[static_cast<std::uint32_t>(device) % kMaxGpus].multiprocessors = count;
  }
}

// Kernels of one context run side by side, without slowing each other, while each block has a multiprocessor to itself.
// Returns the operation that must end before there is room for this one.
DependencyBuilder::Mark DependencyBuilder::make_room(Gpu& gpu, const Shape& shape, const Mark& own) {
  std::uint64_t blocks = blocks_of(shape);
  if (blocks == 0 || blocks >= gpu.multiprocessors) {
    gpu.small.clear();
    gpu.large = own;
    return gpu.engines[compute];
  }
  std::erase_if(gpu.small, [&](const SmallKernel& other) { return other.shape->stream == shape.stream; });
  const auto in_the_way = std::find_if(gpu.small.rbegin(), gpu.small.rend(), [&](const SmallKernel& other) {
    blocks += blocks_of(*other.shape);
    return blocks > gpu.multiprocessors || other.shape->context != shape.context;
  });
  if (in_the_way != gpu.small.rend()) {
    gpu.large = in_the_way->mark;
    gpu.small.erase(gpu.small.begin(), in_the_way.base());
  }
  gpu.small.push_back({own, &shape});
  return gpu.large;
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
    if (node.queued.ns() > 0) node.waited = std::clamp<Ns>(node.ready - node.start, 0, node.waited) + node.queued.ns();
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
  const Engine kind = shape.direction == Direction::htod   ? inbound
                      : shape.direction == Direction::dtoh ? outbound
                                                           : compute;
  const Mark own{index_, node.op_end};
  const Mark before = kind == compute ? make_room(gpu, shape, own) : gpu.engines[kind];
  if (shape.kind == OpKind::kernel && before.done <= node.op_end && before.index != tail.index) {
    node.shared = std::max<Ns>(0, before.done - node.op_start);
  }
  if (before.done - node.shared <= node.op_start)
    node.after_engine = follow(node, {before.index, before.done - node.shared});

  // If none of the above explains a late start, the cause is the legacy default stream or an event that the capture
  // lacks.
  const Ns submitted = shape.kind == OpKind::kernel ? std::min(node.end, node.op_start) : node.start;
  const Ns free_from = std::max(node.ready, submitted);
  if (node.has_call && (shape.src == MemoryKind::pageable || shape.dst == MemoryKind::pageable))
    node.queued = RoughTime(time_in_line(node, shape));
  if (node.queued.ns() == 0 && node.op_start > free_from + kStartLatency) {
    const Mark other = last_ended_by(node.op_start);
    if (other.done > free_from) node.after_other = follow(node, other);
  }

  // The capture does not say which context was told to wait for the event. An operation that started before the event
  // completed must belong to another context.
  if (node.after_other == 0 && gpu.awaited.index > tail.index && gpu.awaited.done <= node.op_start)
    node.after_other = follow(node, gpu.awaited);

  // Nodes come in the order of their calls. So an operation whose call was not recorded can come after one that it ran
  // before, and then it is not the end of its stream.
  if (tail.done <= own.done) tail = own;
  if (kind == compute || (node.op_duration() > kBriefCopy && gpu.engines[kind].done <= own.done))
    gpu.engines[kind] = own;
  if (own.done >= gpu.latest.done) gpu.latest = own;
  if (pending_.empty() || pending_.back().done <= own.done) {
    pending_.push_back(own);
  } else {
    pending_.insert(std::ranges::upper_bound(pending_, own.done, {}, &Mark::done), own);
  }
}

// The driver lets only some pageable copies go on at once, and one keeps its turn while it waits for its stream. Turns
// are not given in order, so a thread can stall for many steps of the others. A small copy has queued up in this way if
// other threads copy too, and neither its call nor its transfer went on when its stream was ready.
Ns DependencyBuilder::time_in_line(const TimelineNode& node, const Shape& shape) {
  if (node.thread != last_pageable_.thread) {
    other_pageable_end_ = std::max(other_pageable_end_, last_pageable_.end);
    last_pageable_.thread = node.thread;
  }
  last_pageable_.end = node.end;
  if (node.bytes > kSmallCopy || node.start > other_pageable_end_ + kCompeting) return 0;
  const Ns usual = kStartLatency + (shape.src == MemoryKind::pageable ? time_at_rate(node.bytes, kSlowestStaging) : 0);
  const Ns delay = std::min(node.end, node.op_start) - std::max(node.ready, node.start) - usual;
  return delay > kStartLatency ? delay : 0;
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
