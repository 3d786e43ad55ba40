#include "analyzer/model/replay/recorded_durations.hpp"

#include <algorithm>

#include "analyzer/base/arithmetic.hpp"

namespace memtoll {
namespace {

// The usual time from the end of one queued operation to the start of the next.
constexpr Ns kQueuedGap = 1500;

NodeDurations recorded_durations(const TimelineNode& node, const Overhead& overhead) {
  // A call that waited for the GPU paid its overhead meanwhile, so none of it lies in the time after the wait.
  const Ns exposed =
      node.blocking == BlockKind::none ? overhead.in_call : std::max<Ns>(0, overhead.in_call - node.waited);
  NodeDurations timing{.call = overhead.taken_from(node.own(), exposed), .op = node.op_duration()};
  if (!node.has_op()) return timing;
  const Ns since_call = node.op_start - node.start - node.waited;
  const Ns since_ready = node.op_start - node.ready;
  // An operation starts after both its call and the work that it depends on. The recording shows only the delay after
  // the later of the two, so the other delay gets its usual value.
  const bool queued =
      node.blocking == BlockKind::none && node.ready > node.start && since_call > node.own() + 3 * kLaunchLatency;
  timing.latency = queued ? timing.call + kLaunchLatency : std::max<Ns>(0, overhead.taken_from(since_call, exposed));
  timing.queued_gap = overhead.taken_from(queued ? since_ready : std::min(since_ready, kQueuedGap), overhead.on_gpu);
  return timing;
}

}  // namespace

RecordedDurations::RecordedDurations(const Timeline& timeline, Bound bound, OverheadMode mode) {
  for (const Group& group : timeline.groups)
    overheads_.push_back(mode == OverheadMode::keep ? Overhead{} : timeline.recorder.of(group, bound));
}

inline Ns RecordedDurations::gap_before(const TimelineNode& node) {
  if (node.thread >= threads_.size()) threads_.resize(node.thread + 1);
  Ns from = threads_[node.thread].end;
  if (node.waited_for_threads) {
    for_each_waker(node, threads_, [&](std::size_t other, bool returned) {
      from = std::max(from, returned ? threads_[other].end : threads_[other].start);
    });
  }
  threads_[node.thread] = {node.start, node.end};
  return node.start - from;
}

std::span<const NodeDurations> RecordedDurations::durations(std::span<const TimelineNode> nodes) {
  durations_.resize(nodes.size());
  for (std::size_t at = 0; at < nodes.size(); ++at) {
    const TimelineNode& node = nodes[at];
    durations_[at] = recorded_durations(node, overheads_[node.group]);
    const Overhead& overhead = overheads_[node.group];
    if (node.has_call) durations_[at].gap = overhead.taken_from(gap_before(node), overhead.before_call);
  }
  return durations_;
}

}  // namespace memtoll
