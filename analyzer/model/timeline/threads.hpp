#pragma once
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "analyzer/model/timeline/node.hpp"

namespace memtoll {

// Infers from their calls alone when host threads wait for each other. A thread that makes no calls while others work,
// and resumes just as they stop, is assumed to have waited for them. HostGaps corrects this where the host was seen.
class Threads {
 public:
  // Sets `thread`, `gap` and `waited_for_threads` of a node that has a call.
  void enter(TimelineNode& node, std::uint32_t system_id, bool is_launch);

  bool launches(std::uint16_t thread) const { return threads_[thread].launches; }
  bool is_first_call() const { return is_first_call_; }  // Of the node that entered last, on its thread.
  bool others_called() const { return others_called_; }  // In the gap before the node that entered last.

 private:
  struct Thread {
    Ns start = -kMaxTime;  // Of its last call.
    Ns end = -kMaxTime;
    std::uint64_t call = 0;  // That call's number among all calls. 0 before its first.
    Ns woken = -kMaxTime;    // When it last went on after waiting for other threads.
    bool launches = false;
  };

  bool waited_for_others(const Thread& self, Ns now) const;

  std::unordered_map<std::uint32_t, std::uint16_t> indexes_;
  std::vector<Thread> threads_;
  std::uint64_t calls_ = 0;
  std::uint32_t last_id_ = 0;
  std::uint16_t last_index_ = 0;
  bool others_called_ = false;
  bool is_first_call_ = false;
};

}  // namespace memtoll
