#include "analyzer/model/timeline/threads.hpp"

#include <algorithm>

namespace memtoll {
namespace {

constexpr Ns kShortestSleep = 50 * kMicrosecond;
constexpr Ns kWakeUp = 200 * kMicrosecond;
// If other threads make this many calls between two calls of a thread, that thread is assumed to wait for them.
constexpr std::uint64_t kCallsThatSetThePace = 16;

// A thread that was woken and then made this many calls has taken its turn, as PyTorch's autograd thread does.
constexpr std::uint64_t kCallsOfATurn = 4;

}  // namespace

void Threads::enter(TimelineNode& node, std::uint32_t system_id, bool is_launch) {
  is_first_call_ = false;
  if (calls_ == 0 || system_id != last_id_) {
    last_id_ = system_id;
    const auto [entry, added] = indexes_.try_emplace(system_id, indexes_.size() % kMaxThreads);
    last_index_ = entry->second;
    is_first_call_ = added;
    if (last_index_ == threads_.size()) threads_.emplace_back();
  }
  node.thread = last_index_;
  Thread& self = threads_[node.thread];
  if (self.call != 0) node.gap = std::max<Ns>(0, node.start - self.end);
  others_called_ = self.call != calls_;
  node.waited_for_threads = others_called_ && (self.call == 0 || waited_for_others(self, node.start));
  if (node.waited_for_threads) self.woken = node.start;
  self.start = node.start;
  self.end = node.end;
  self.call = ++calls_;
  self.launches |= is_launch;
}

bool Threads::waited_for_others(const Thread& self, Ns now) const {
  const Ns idle = now - self.end;
  if (idle < kShortestSleep) return false;
  Ns latest = -kMaxTime;
  bool handed_over = false;
  for (const Thread& other : threads_) {
    if (other.start > self.end) latest = std::max(latest, other.end);
    handed_over |= other.launches && other.woken > self.end;
  }
  if (latest > now) return calls_ - self.call >= kCallsThatSetThePace;
  if (handed_over && self.launches && calls_ - self.call >= kCallsOfATurn) return true;
  return now - latest <= std::max(kWakeUp, idle / 4);
}

}  // namespace memtoll
