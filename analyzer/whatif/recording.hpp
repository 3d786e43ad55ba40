// The durations that a replay starts from: the recorded ones, less the recorder's overhead.
#pragma once
#include <cstddef>
#include <span>
#include <vector>

#include "analyzer/model/timeline.hpp"
#include "analyzer/whatif/change.hpp"
#include "analyzer/whatif/overhead.hpp"

namespace memtoll {

inline constexpr Ns kNever = -kMaxTime;
// An idle GPU starts an operation this long after its call returns.
inline constexpr Ns kLaunchLatency = 4 * kMicrosecond;

// The durations of one step, and what ties its operation to its call and to its stream.
struct Timing {
  Ns gap = 0;  // Host time before the call.
  Ns call = 0;
  Ns op = 0;
  Ns latency = 0;     // From the call to the operation, on an idle GPU.
  Ns queued_gap = 0;  // From the end of what it follows. Negative where the two overlap.
};

// A thread's last call.
struct LastCall {
  Ns start = kNever;
  Ns end = kNever;
};

// Visits the threads that a woken step may have waited for, and says of each whether its call had returned.
template <class Visit>
void for_each_waker(const Step& step, const std::vector<LastCall>& recorded, Visit visit) {
  for (std::size_t other = 0; other < recorded.size(); ++other) {
    if (recorded[other].start > recorded[step.thread].end) visit(other, recorded[other].end <= step.start);
  }
}

// All replays of one outlook share one.
class Recording {
 public:
  Recording(const Timeline& timeline, Outlook outlook);

  // For the timeline's pieces, in order. The result lasts until the next call.
  std::span<const Timing> timings(std::span<const Step> steps);

 private:
  Ns gap_before(const Step& step);

  std::vector<Overhead> overheads_;  // By group.
  std::vector<LastCall> threads_;
  std::vector<Timing> timings_;
};

}  // namespace memtoll
