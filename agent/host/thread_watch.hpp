// Decides which of the program's threads to sample, and takes the samples. Only the sampler's thread uses it.
#pragma once
#include <cstdint>
#include <map>
#include <optional>

#include "host/call_marks.hpp"
#include "host/python_threads.hpp"
#include "host/stack_store.hpp"
#include "host/stretches.hpp"
#include "host/thread_states.hpp"

namespace memtoll::host {

inline constexpr Ns kTick = kMillisecond;

// Watches the threads that have called CUDA, and those that run Python, for one period of recording.
class ThreadWatch {
 public:
  ThreadWatch(ThreadStates& states, PythonThreads& python, StackStore& stacks, std::uint32_t period);

  std::uint32_t period() const { return period_; }

  // Samples each thread that is due, and returns how long it is until the next one is.
  Ns tick();
  void close_all();

 private:
  struct Thread {
    CallMarks* marks = nullptr;  // Null until it calls CUDA.
    PythonThread python;
    std::uint64_t serial = 0;  // These two are those of its marks, in the current gap between calls.
    Ns last_end = 0;
    Ns due = 0;
    std::optional<StateReading> reading;  // The last one in this gap.
    SampledStack stack;
    bool knows_stack = false;  // Whether `stack` belongs to that reading.
    int failed_reads = 0;      // Of its stack, in a row.
    StackStore::Stored stored;
    Stretches stretches;
  };

  void find_callers();
  void find_python_threads();
  bool follow_calls(Thread& thread) const;
  void sample(std::uint32_t id, Thread& thread);
  bool may_have_called(const Thread& thread) const;
  bool update_stack(std::uint32_t id, Thread& thread, const StateReading& reading);

  ThreadStates& states_;
  PythonThreads& python_;
  StackStore& stacks_;
  std::uint32_t period_;
  Ns start_;
  Ns listed_at_ = 0;
  std::uint64_t arrivals_ = 0;
  std::map<std::uint32_t, Thread> threads_;
};

}  // namespace memtoll::host
