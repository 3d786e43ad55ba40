// How the program's threads tell the sampler whether they are inside a traced CUDA call. It takes no lock.
#pragma once
#include <atomic>
#include <cstdint>
#include <span>

#include "memtoll/events.hpp"

namespace memtoll::host {

// A thread is sampled only once its last call is this old. In shorter gaps, the calls' own stacks say where it is.
inline constexpr Ns kShortestGap = kMillisecond;

// The marks of one thread. They fill a cache line, so that threads do not slow each other.
class alignas(64) CallMarks {
 public:
  // Call these on the calling thread: `enter` before reading the call's start from the clock, and `leave` once the
  // agent has finished with the call. So if `serial` is the same after a sample as before, the sample lies in no call.
  static void enter();
  static void leave(Ns start, Ns end);

  // Call this before CUPTI's callbacks are turned on or off.
  static void set_traced(bool traced);
  // A number for the current period with callbacks, or 0 while there are none.
  static std::uint32_t period();

  // The rest is for the sampler. This returns all marks that have ever been in use.
  static std::span<CallMarks> all();
  // Changes whenever a thread makes its first call.
  static std::uint64_t arrivals();
  // Whether a thread that calls CUDA has no marks, because all were in use.
  static bool overflows();

  std::uint32_t thread() const { return thread_; }  // 0 if the marks are free.
  bool has_ended() const { return ended_; }
  void free();  // Only once the thread has ended.

  std::uint64_t serial() const { return serial_; }  // Each call adds 2.
  // A call that was open when the callbacks stopped is never left, and does not count.
  bool is_in_call(std::uint64_t serial) const { return serial % 2 == 1 && period_ == period(); }
  Ns last_end() const { return last_end_; }  // 0 before the first call has ended.
  // When the gap that began at `last_end` ended, or an earlier time if that is no longer known.
  Ns end_of_gap(Ns last_end) const;

 private:
  class Owner;

  std::atomic<std::uint32_t> thread_{0};
  std::atomic<std::uint32_t> period_{0};
  std::atomic<std::uint64_t> serial_{0};
  std::atomic<Ns> last_end_{0};
  std::atomic<Ns> gap_start_{0};  // Of the last gap that was long enough to be sampled.
  std::atomic<Ns> gap_end_{0};
  std::atomic<bool> ended_{false};
};

}  // namespace memtoll::host
