#include "cupti/call_tracer.hpp"

#include <optional>
#include <utility>

#include "host/call_marks.hpp"
#include "process/clock.hpp"
#include "process/paging.hpp"
#include "process/thread.hpp"
#include "stacks/stacks.hpp"

namespace memtoll::agent {
namespace {

// Consecutive polls (cudaStreamQuery and cudaEventQuery) are merged into one row, called a run. A gap longer than this
// ends the run, because the thread was doing something else.
constexpr Ns kMaxPollGap = 100 * kMicrosecond;
// An unfinished run is queued again at this interval, so that little of it is lost if the process is killed.
constexpr Ns kPollUpdatePeriod = 10 * kMillisecond;

struct PollRun {
  CallRecord row;  // `row.amount` counts the polls, and is 0 when there is no run.
  std::uint64_t target = 0;
  std::uint64_t queued_polls = 0;
  Ns queued_at = 0;

  // Only a finished run is counted, so that it is counted once.
  void queue(bool finished) {
    CallRecord update = row;
    update.is_counted = row.is_counted && finished;
    update.is_stored = row.is_stored && queued_polls != row.amount;
    if (update.is_counted || update.is_stored) CallQueue::push(update);
    queued_polls = row.amount;
    queued_at = row.end;
  }
};

// Caches the id of the default stream that the thread used last. The key is the context's id, which is never reused,
// unlike the context's handle.
struct DefaultStream {
  std::uint32_t context = 0;
  bool per_thread = false;
  std::uint32_t id = 0;
};

struct ThreadState {
  const TracedApi* open = nullptr;  // The outermost call in progress.
  std::uint32_t recording = 0;
  bool is_inside_gate = false;
  CallRecord call;
  std::optional<PagingReading> paging;
  PollRun polls;
  DefaultStream default_stream;
};
constinit thread_local ThreadState this_thread;

// Nesting is not tracked with a depth counter, because one missed exit callback would then hide all later calls of the
// thread.
bool is_nested(const ThreadState& state, const TracedApi& traced, const CUpti_CallbackData& data) {
  if (state.open == nullptr) return false;
  return data.correlationId == state.call.correlation || (traced.api.traits.driver && !state.open->api.traits.driver);
}

Ns finished(Ns start) { return std::max(now(), start); }  // The clock can step back.

int result_of(const CUpti_CallbackData& data) {
  return data.functionReturnValue != nullptr ? *static_cast<const int*>(data.functionReturnValue) : 0;
}

}  // namespace

void CallTracer::enter(const TracedApi& traced, const CUpti_CallbackData& data) {
  ThreadState& state = this_thread;
  const std::uint32_t recording = recording_.load(std::memory_order_relaxed);
  if (state.recording == recording && is_nested(state, traced, data)) {
    // The GPU's record carries the correlation id of the inner driver call. That is usually the same as the id of the
    // runtime call around it.
    if (traced.api.traits.role == state.open->api.traits.role) state.call.correlation = data.correlationId;
    return;
  }
  // A wait gives the GPU no work, and can last for long. So a switch need not wait for it.
  if (state.is_inside_gate && state.recording == recording) gate_.leave();
  state.is_inside_gate = !is_wait(traced.api.traits.role);
  if (state.is_inside_gate) gate_.enter();
  const bool in_window = in_window_.load(std::memory_order_relaxed);
  state.open = &traced;
  state.recording = recording;
  state.call = {.api = &traced.api,
                .correlation = data.correlationId,
                .is_stored = in_window,
                .is_counted = traced.is_counted && is_counting()};
  if (!in_window && !state.call.is_counted) return;
  if (marks_calls_) host::CallMarks::enter();
  state.call.thread = thread_id();
  state.paging.reset();
  if (traced.api.traits.role == ApiRole::copy && traced.read != nullptr && data.functionParams != nullptr) {
    const Arguments copy = traced.read(data.functionParams);
    state.call.address = copy.address;
    state.call.amount = copy.amount;
    state.call.destination = copy.destination;
    state.call.gpu_side = copy.gpu_side;
    state.call.direction = copy.direction;
    if (in_window && copy.touches_host && copy.amount >= kMinPagedCopyBytes) state.paging = start_paging();
  }
  // Capture the stack of a wait before the call, while the GPU is still busy. Afterwards the GPU would stand idle
  // during the capture.
  if (is_synchronization(traced.api.traits.role)) state.call.stack = stacks::try_to_capture();
  state.call.start = now();
}

void CallTracer::exit(const TracedApi& traced, const CUpti_CallbackData& data) {
  ThreadState& state = this_thread;
  if (state.open != &traced || state.recording != recording_.load(std::memory_order_relaxed)) return;
  CallRecord& call = state.call;
  const bool is_wanted = call.is_stored || call.is_counted;
  if (is_wanted) call.end = finished(call.start);
  state.open = nullptr;
  if (std::exchange(state.is_inside_gate, false)) gate_.leave();
  call.result = result_of(data);
  if (traced.api.traits.role == ApiRole::launch && call.result == CUDA_SUCCESS) graphs_.count_launch();
  // Any call that fails is counted, so that a broken run does not look sound.
  if (call.result != CUDA_SUCCESS && is_counting()) call.is_counted = true;
  if (!is_wanted) {
    if (!call.is_counted) return end_polls();
    call.start = call.end = now();
    state.paging.reset();
    return queue(call, traced, data);
  }
  // Only now, because the first call may spend longer than a window on creating the context.
  if (call.is_stored && !was_called_in_window()) called_in_window_ = true;
  const Ns start = call.start;  // A run of polls moves it.
  is_poll(traced.api.traits.role) ? poll(call, traced, data) : queue(call, traced, data);
  if (marks_calls_) host::CallMarks::leave(start, call.end);
}

void CallTracer::queue(CallRecord& call, const TracedApi& traced, const CUpti_CallbackData& data) {
  const ThreadState& state = this_thread;
  if (state.paging) record_paging(*state.paging, call);
  end_polls();
  if (traced.api.traits.role != ApiRole::copy) describe(call, traced, data);
  if (call.stack == 0) call.stack = stacks::capture(call.end - call.start);
  call.maybe_captured = graphs_.is_capturing();
  // The copies in a graph get their lines from the calls that captured them, so those are stored between windows too.
  if (call.maybe_captured && traced.api.traits.role == ApiRole::copy) call.is_stored = true;
  CallQueue::push(call);
}

void CallTracer::exit_graph_step(const TracedApi& traced, const CUpti_CallbackData& data) {
  graphs_.step(traced.graph_step, result_of(data) == CUDA_SUCCESS);
}

void CallTracer::forget_open_calls() {
  recording_.fetch_add(1, std::memory_order_relaxed);
  gate_.forget_threads();
  graphs_.forget_captures();
}

void CallTracer::set_window(bool open) {
  if (open) called_in_window_ = false;
  in_window_ = open;
}

// The arguments of a call that failed may be bad pointers and dead handles. Both APIs use 600 for "not ready".
void CallTracer::describe(CallRecord& call, const TracedApi& traced, const CUpti_CallbackData& data) {
  const bool valid =
      call.result == CUDA_SUCCESS || (call.result == CUDA_ERROR_NOT_READY && is_poll(traced.api.traits.role));
  if (!valid || traced.read == nullptr || data.functionParams == nullptr) return;
  const Arguments arguments = traced.read(data.functionParams);
  call.address = arguments.address;
  call.amount = arguments.amount;
  call.hint = arguments.hint;
  if (arguments.has_stream && call.is_stored) call.stream = stream_id(arguments.stream, traced, data);
  if (arguments.mapped) mapped_host_bytes_.fetch_add(arguments.amount, std::memory_order_relaxed);
}

// A run keeps the id and start time of its first poll, and takes its other fields from its last. The run continues
// after any "not ready" answer, whichever stream or event is polled next. It also continues while the same stream or
// event keeps giving the same answer.
void CallTracer::poll(CallRecord& call, const TracedApi& traced, const CUpti_CallbackData& data) {
  PollRun& run = this_thread.polls;
  const std::uint64_t target =
      data.functionParams != nullptr ? *static_cast<const std::uint64_t*>(data.functionParams) : 0;
  const bool same_target = run.row.api == call.api && run.target == target;
  const bool continues = run.row.amount != 0 && run.row.is_stored == call.is_stored &&
                         call.start - run.row.end <= kMaxPollGap &&
                         (run.row.result == CUDA_ERROR_NOT_READY || (same_target && run.row.result == call.result));
  if (!continues) end_polls();
  if (continues && same_target) {
    call.address = run.row.address;
    call.stream = run.row.stream;
  } else {
    describe(call, traced, data);
  }
  const bool answered = run.row.result != call.result;
  const Ns unsampled = call.end - (continues ? run.queued_at : call.start);
  call.amount = run.row.amount + 1;
  if (continues) {
    call.start = run.row.start;
    call.correlation = run.row.correlation;
    call.stack = run.row.stack;
  }
  run.row = call;
  run.target = target;
  if (continues && !answered && unsampled < kPollUpdatePeriod) return;
  if (run.row.stack == 0) run.row.stack = stacks::capture(unsampled);
  run.queue(false);
}

void CallTracer::end_polls() {
  if (this_thread.polls.row.amount == 0) return;
  this_thread.polls.queue(true);
  this_thread.polls = {};
}

std::uint32_t CallTracer::stream_id(void* stream, const TracedApi& traced, const CUpti_CallbackData& data) const {
  auto* handle = static_cast<CUstream>(stream);
  const bool per_thread = handle == CU_STREAM_PER_THREAD || (handle == nullptr && traced.per_thread_stream);
  const bool is_default = handle == nullptr || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
  const auto ask = [&](CUcontext context, CUstream own) {
    std::uint32_t id = 0;
    return cupti_.stream_id(context, own, per_thread ? 1 : 0, &id) == CUPTI_SUCCESS ? id : 0;
  };
  if (!is_default) return ask(nullptr, handle);
  if (data.context == nullptr) return 0;
  DefaultStream& known = this_thread.default_stream;
  if (known.id == 0 || data.contextUid == 0 || known.context != data.contextUid || known.per_thread != per_thread) {
    known = {data.contextUid, per_thread, ask(data.context, nullptr)};
  }
  return known.id;
}

}  // namespace memtoll::agent
