// The durations that a replay starts from: the recorded ones, less the recorder's overhead.
#pragma once
#include <cstddef>
#include <span>
#include <vector>

#include "analyzer/model/replay/edits.hpp"
#include "analyzer/model/replay/overhead.hpp"
#include "analyzer/model/timeline/timeline.hpp"

namespace memtoll {

inline constexpr Ns kNever = -kMaxTime;
// An idle GPU starts an operation this long after its call returns.
inline constexpr Ns kLaunchLatency = 4 * kMicrosecond;

// The durations of one step, and what ties its operation to its call and to its stream.
struct NodeDurations {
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
void for_each_waker(const TimelineNode& node, const std::vector<LastCall>& recorded, Visit visit) {
  for (std::size_t other = 0; other < recorded.size(); ++other) {
    if (recorded[other].start > recorded[node.thread].end) visit(other, recorded[other].end <= node.start);
  }
}

// All replays of one outlook share one.
class RecordedDurations {
 public:
  RecordedDurations(const Timeline& timeline, Bound bound);

  // For the timeline's pieces, in order. The result lasts until the next call.
  std::span<const NodeDurations> timings(std::span<const TimelineNode> nodes);

 private:
  Ns gap_before(const TimelineNode& node);

  std::vector<Overhead> overheads_;  // By group.
  std::vector<LastCall> threads_;
  std::vector<NodeDurations> timings_;
};

}  // namespace memtoll
