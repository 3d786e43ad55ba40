#include "analyzer/model/linker.hpp"

#include <algorithm>

#include "analyzer/model/group.hpp"

namespace memtoll {
namespace {

// GPU times are converted to the host's clock, and may be off by this much.
constexpr Ns kClockSlack = 20 * kMicrosecond;
// An idle GPU starts queued work within this time of the call's return.
constexpr Ns kStartLatency = 20 * kMicrosecond;
// A call that only queues work returns within this time.
constexpr Ns kQueuingCall = 10 * kMicrosecond;
// Behind this many operations, a slow call is taken to wait for room in the driver's queue.
constexpr std::size_t kDeepQueue = 256;
// The driver stages a pageable copy up to this size without waiting for the stream.
constexpr std::uint64_t kStagedAtOnce = 1 << 20;

void hold(Step& step, Hold how) {
  step.hold = how;
  step.waited = std::clamp<Ns>(step.ready - step.start, 0, step.end - step.start);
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

void Linker::link(Step& step, const Call& call, ApiTraits api, const Shape* shape) {
  ++index_;
  while (!pending_.empty() && (pending_.front().done < step.start || pending_.size() > kMaxBack)) pending_.pop_front();
  step.ready = -kMaxTime;
  step.gpu = shape != nullptr ? static_cast<std::uint32_t>(shape->device) % kMaxGpus : gpu_of_thread_[step.thread];
  if (step.queues_untimed) {
    step.after_other = follow(step, gpus_[step.gpu].latest);
    gpu_of_thread_[step.thread] = step.gpu;
  } else if (shape != nullptr) {
    link_op(step, *shape);
    if (step.has_call) hold_for_op(step, api, *shape);
    if (step.has_call) gpu_of_thread_[step.thread] = step.gpu;
  } else if (is_wait(api.role)) {
    link_wait(step, call, api.role);
  } else if (api.role == ApiRole::event_record && call.address != 0 && (call.stream != 0 || api.context_wide)) {
    events_[call.address] = api.context_wide ? gpus_[step.gpu].latest : streams_[call.stream];
  } else if (api.role == ApiRole::stream_wait_event) {
    link_stream_wait(step, call, api);
  } else if (waits_implicitly(api)) {
    link_implicit_wait(step);
  }
}

void Linker::link_op(Step& step, const Shape& shape) {
  Mark& tail = streams_[shape.stream];
  // Two threads can enter their calls in one order and reach the stream in the other.
  if (tail.done <= step.op_end) step.after_stream = follow(step, tail);

  Gpu& gpu = gpus_[step.gpu];
  Mark& engine = gpu.engines[shape.direction == Direction::htod   ? inbound
                             : shape.direction == Direction::dtoh ? outbound
                                                                  : compute];
  if (shape.kind == OpKind::kernel && engine.done <= step.op_end && engine.index != tail.index) {
    step.shared = std::max<Ns>(0, engine.done - step.op_start);
  }
  if (engine.done - step.shared <= step.op_start)
    step.after_engine = follow(step, {engine.index, engine.done - step.shared});

  // A late start that nothing above explains: the legacy default stream, or an event that the capture lacks.
  const Ns free_from = std::max(step.ready, step.start);
  if (step.op_start > free_from + kStartLatency) {
    const Mark other = last_ended_by(step.op_start);
    if (other.done > free_from) step.after_other = follow(step, other);
  }

  // The capture does not say which context was told to wait, so an operation that started sooner is of another one.
  if (step.after_other == 0 && gpu.awaited.index > tail.index && gpu.awaited.done <= step.op_start)
    step.after_other = follow(step, gpu.awaited);

  const Mark own{index_, step.op_end};
  tail = {index_, step.after_stream != 0 ? std::max(tail.done, own.done) : own.done};
  engine = own;
  if (own.done >= gpu.latest.done) gpu.latest = own;
  if (pending_.empty() || pending_.back().done <= own.done) {
    pending_.push_back(own);
  } else {
    pending_.insert(std::ranges::upper_bound(pending_, own.done, {}, &Mark::done), own);
  }
}

void Linker::hold_for_op(Step& step, ApiTraits api, const Shape& shape) const {
  const Ns duration = step.end - step.start;
  const bool outlasted_queue = step.end + kClockSlack >= step.ready;
  const bool may_block = api.role == ApiRole::memset || shape.src == MemoryKind::pageable;
  const bool seen_to_block = may_block && step.ready - step.start > 5 * kQueuingCall;
  if (outlasted_queue && (seen_to_block || blocks_by_contract(api, shape, step.bytes))) {
    hold(step, Hold::stream);
  } else if (pending_.size() >= kDeepQueue && duration > kQueuingCall && shape.src != MemoryKind::pageable) {
    step.waited = duration - kQueuingCall / 2;
  }
}

void Linker::link_wait(Step& step, const Call& call, ApiRole role) {
  const Mark* named = nullptr;
  if (role == ApiRole::device_wait) {
    named = &gpus_[step.gpu].latest;
  } else if (role == ApiRole::stream_wait || role == ApiRole::stream_poll) {
    if (call.stream != 0) named = &streams_[call.stream];
  } else if (const auto event = events_.find(call.address); event != events_.end()) {
    named = &event->second;
  }

  const bool fits = named != nullptr && named->done <= step.end + kClockSlack;
  if (is_poll(role) && named != nullptr && !fits) return;  // It gave up.
  // The legacy default stream also waits for other streams, so what is named may not explain the time.
  const Mark seen = last_ended_by(step.end + (fits ? 0 : kClockSlack / 4));
  const bool explains =
      fits && (step.end - std::max(named->done, step.start) < 5 * kClockSlack || seen.done <= named->done);
  const Mark& latest = gpus_[step.gpu].latest;
  step.after_stream = follow(step, explains ? *named : latest.done < step.start && seen.index == 0 ? latest : seen);
  hold(step, explains && role == ApiRole::device_wait ? Hold::device : Hold::stream);
  const Mark& kernel = gpus_[step.gpu].engines[compute];
  step.lags = kernel.done > step.end && index_ - kernel.index < step.after_stream;
}

void Linker::link_implicit_wait(Step& step) const {
  const Mark& latest = gpus_[step.gpu].latest;
  if (latest.done > step.end + kClockSlack) return;
  follow(step, latest);
  hold(step, Hold::device);
}

void Linker::link_stream_wait(Step& step, const Call& call, ApiTraits api) {
  const auto event = events_.find(call.address);
  if (event == events_.end()) return;
  if (api.context_wide) {
    step.after_other = follow(step, event->second);
    gpus_[step.gpu].awaited = {index_, step.ready};
  }
  if (call.stream == 0) return;
  Mark& tail = streams_[call.stream];
  step.after_stream = follow(step, tail);
  step.after_other = follow(step, event->second);
  tail = {index_, step.ready};
}

Back Linker::follow(Step& step, const Mark& mark) const {
  if (mark.index == 0 || index_ - mark.index > kMaxBack) return 0;
  step.ready = std::max(step.ready, mark.done);
  return static_cast<Back>(index_ - mark.index);
}

Linker::Mark Linker::last_ended_by(Ns time) const {
  const auto after = std::ranges::upper_bound(pending_, time, {}, &Mark::done);
  return after == pending_.begin() ? Mark{} : *(after - 1);
}

}  // namespace memtoll
