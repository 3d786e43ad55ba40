#include "analyzer/model/timeline/threads.hpp"

#include <algorithm>

namespace memtoll {
namespace {

constexpr Ns kShortestSleep = 50 * kMicrosecond;
constexpr Ns kWakeUp = 200 * kMicrosecond;
// If other threads make this many calls between two calls of a thread, that thread is assumed to wait for them.
constexpr std::uint64_t kCallsThatSetThePace = 16;

}  // namespace

void Threads::enter(TimelineNode& node, std::uint32_t system_id) {
  if (calls_ == 0 || system_id != last_id_) {
    last_id_ = system_id;
    last_index_ = indexes_.try_emplace(system_id, indexes_.size() % kMaxThreads).first->second;
    if (last_index_ == threads_.size()) threads_.emplace_back();
  }
  node.thread = last_index_;
  Thread& self = threads_[node.thread];
  if (self.call != 0) node.gap = std::max<Ns>(0, node.start - self.end);
  node.waited_for_threads = self.call != calls_ && (self.call == 0 || waited_for_others(self, node.start));
  self = {node.start, node.end, ++calls_};
}

bool Threads::waited_for_others(const Thread& self, Ns now) const {
  const Ns idle = now - self.end;
  if (idle < kShortestSleep) return false;
  Ns latest = -kMaxTime;
  for (const Thread& other : threads_) {
    if (other.start > self.end) latest = std::max(latest, other.end);
  }
  if (latest > now) return calls_ - self.call >= kCallsThatSetThePace;
  return now - latest <= std::max(kWakeUp, idle / 4);
}

}  // namespace memtoll
