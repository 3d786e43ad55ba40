// The durations that a replay starts from: the recorded ones, less the recorder's overhead.
#pragma once
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "analyzer/model/replay/edits.hpp"
#include "analyzer/model/replay/overhead.hpp"
#include "analyzer/model/timeline/timeline.hpp"

namespace memtoll {

inline constexpr Ns kNever = -kMaxTime;
// An idle GPU starts an operation this long after its call returns.
inline constexpr Ns kLaunchLatency = 4 * kMicrosecond;

// Whether a replay subtracts the recorder's overhead. Savings need it subtracted. Tests keep it, so that they can
// compare a replay with the recording.
enum class OverheadMode : std::uint8_t { subtract, keep };

// The durations of one node, and the delays before its GPU operation starts.
struct NodeDurations {
  Ns gap = 0;  // Host time before the call.
  Ns call = 0;
  Ns op = 0;
  Ns latency = 0;     // From the call to the operation, on an idle GPU.
  Ns queued_gap = 0;  // From the end of the GPU work that it depends on. Negative if the two overlap.
};

// A thread's last call.
struct LastCall {
  Ns start = kNever;
  Ns end = kNever;
};

// Visits the threads that a woken node may have waited for: those that began a call while its own thread was silent.
// The visitor gets the thread's index, and whether that call had returned when the node began.
template <class Visit>
void for_each_waker(const TimelineNode& node, const std::vector<LastCall>& recorded, Visit visit) {
  for (std::size_t other = 0; other < recorded.size(); ++other) {
    if (recorded[other].start > recorded[node.thread].end) visit(other, recorded[other].end <= node.start);
  }
}

// Computes the durations of each node. All replays with the same Bound share one instance.
class RecordedDurations {
 public:
  RecordedDurations(const Timeline& timeline, Bound bound, OverheadMode mode);

  // Call this for each piece of the timeline, in order. The result is valid until the next call.
  std::span<const NodeDurations> durations(std::span<const TimelineNode> nodes);

 private:
  Ns gap_before(const TimelineNode& node);

  std::vector<Overhead> overheads_;  // By group.
  std::vector<LastCall> threads_;
  std::vector<NodeDurations> durations_;
};

}  // namespace memtoll
