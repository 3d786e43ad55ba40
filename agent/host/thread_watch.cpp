#include "host/thread_watch.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "process/clock.hpp"

namespace memtoll::host {
namespace {

// A thread that stays as it is gets fewer samples. The end of its stretch is then wrong by at most this fraction.
constexpr Ns kSamplesInStretch = 32;
constexpr Ns kSlowestTick = 10 * kMillisecond;
constexpr Ns kListingPeriod = 20 * kMillisecond;
// If a stack has been unreadable in this many samples, the thread's state is recorded without it.
constexpr int kMostFailedReads = 8;

}  // namespace

ThreadWatch::ThreadWatch(ThreadStates& states, PythonThreads& python, StackStore& stacks, std::uint32_t period)
    : states_(states), python_(python), stacks_(stacks), period_(period), start_(agent::now()) {}

Ns ThreadWatch::tick() {
  const Ns time = agent::now();
  find_callers();
  if (std::abs(time - listed_at_) >= kListingPeriod) {
    listed_at_ = time;
    find_python_threads();
  }
  Ns wait = kSlowestTick;
  for (auto& [id, thread] : threads_) {
    const bool in_gap = follow_calls(thread) && time - thread.last_end >= kShortestGap;
    if (in_gap && (thread.due <= time || thread.due > time + kSlowestTick)) {  // The clock can step back.
      sample(id, thread);
      const bool is_watched = thread.marks != nullptr || thread.stretches.is_open();
      const Ns quiet = is_watched ? thread.stretches.unchanged_for() / kSamplesInStretch : kSlowestTick;
      thread.due = time + std::min(quiet, kSlowestTick);
    }
    thread.stretches.save(time);
    wait = std::min(wait, in_gap ? thread.due - time : kTick);
  }
  return threads_.empty() ? kTick : std::max(wait, kTick);
}

void ThreadWatch::close_all() {
  for (auto& [id, thread] : threads_) {
    follow_calls(thread);
    thread.stretches.close();
  }
}

// A thread's last destructors may call CUDA and get new marks. So those that have ended are dealt with first, and the
// others whenever there has been a change.
void ThreadWatch::find_callers() {
  const std::uint64_t arrivals = CallMarks::arrivals();
  bool changed = std::exchange(arrivals_, arrivals) != arrivals;
  for (CallMarks& marks : CallMarks::all()) {
    if (!marks.has_ended()) continue;
    const auto found = threads_.find(marks.thread());
    if (found != threads_.end()) {
      follow_calls(found->second);
      found->second.stretches.close();
      threads_.erase(found);
    }
    marks.free();
    changed = true;
  }
  if (!changed) return;
  listed_at_ = 0;
  for (CallMarks& marks : CallMarks::all()) {
    const std::uint32_t id = marks.thread();
    if (id != 0 && threads_[id].marks == nullptr) threads_[id].marks = &marks;
  }
}

void ThreadWatch::find_python_threads() {
  const std::map<std::uint32_t, PythonThread> listed = python_.list();
  for (const auto& [id, python] : listed) {
    Thread& thread = threads_[id];
    if (std::exchange(thread.python, python).state != python.state) thread.knows_stack = false;
  }
  // A list that is read while a thread ends can be cut short. So a thread stays until its state has no more frames.
  std::erase_if(threads_, [&](const auto& entry) {
    return entry.second.marks == nullptr && !entry.second.stretches.is_open() && !listed.contains(entry.first);
  });
}

// Returns whether the thread is between calls. A stretch stays open until the call after it has ended, because only
// then do the marks say when that call began.
bool ThreadWatch::follow_calls(Thread& thread) const {
  if (thread.marks == nullptr) return true;
  const std::uint64_t serial = thread.marks->serial();
  const bool in_call = thread.marks->is_in_call(serial);
  if (serial == thread.serial || (in_call && serial == thread.serial + 1)) return !in_call;
  thread.stretches.close(CallMarks::period() == period_ ? thread.marks->end_of_gap(thread.last_end) : 0);
  thread.serial = serial;
  thread.last_end = thread.marks->last_end();
  thread.stretches.begin_at(std::max(thread.last_end, start_));
  thread.reading.reset();
  thread.due = 0;
  return !in_call;
}

void ThreadWatch::sample(std::uint32_t id, Thread& thread) {
  std::optional<StateReading> reading = states_.read(id, thread.reading);
  if (!reading) return thread.stretches.close();
  if (reading->state == HostState::running && python_.collects_garbage(thread.python)) {
    reading->cause = HostCause::garbage;
  }
  const bool has_stack = update_stack(id, thread, *reading);
  thread.reading = reading;
  if (thread.marks == nullptr && (CallMarks::overflows() || (has_stack && thread.stack.empty()))) {
    return thread.stretches.close();
  }
  if (may_have_called(thread) || CallMarks::period() != period_ || reading->is_guess) return;
  if (!has_stack && thread.failed_reads < kMostFailedReads) return;
  if (has_stack && !thread.stored.is_whole) thread.stored = stacks_.store(thread.stack);
  thread.stretches.add({.end = reading->time,
                        .thread = id,
                        .stack = has_stack ? thread.stored.id : 0,
                        .state = reading->state,
                        .cause = reading->cause});
}

bool ThreadWatch::may_have_called(const Thread& thread) const {
  if (thread.marks == nullptr) return CallMarks::arrivals() != arrivals_;
  return thread.marks->serial() != thread.serial || thread.marks->has_ended();
}

// If a waiting thread woke while its stack was read, that stack does not show where it waited.
bool ThreadWatch::update_stack(std::uint32_t id, Thread& thread, const StateReading& reading) {
  if (reading.stood_still && thread.knows_stack) return true;
  thread.stored = {.is_whole = false};
  const bool waits = reading.state == HostState::blocked || reading.state == HostState::disk;
  thread.knows_stack = python_.read_stack(thread.python, thread.stack) &&
                       !(waits && !thread.stack.empty() && states_.has_run_since(id, reading));
  thread.failed_reads = thread.knows_stack ? 0 : std::min(thread.failed_reads + 1, kMostFailedReads);
  return thread.knows_stack;
}

}  // namespace memtoll::host
