#pragma once
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "analyzer/model/timeline/node.hpp"

namespace memtoll {

// Infers when host threads wait for each other. A capture does not show joins, queues or locks. So a thread that makes
// no calls while others work, and resumes just as they stop, is assumed to have waited for them.
class Threads {
 public:
  // Sets `thread`, `gap` and `waited_for_threads` of a node that has a call.
  void enter(TimelineNode& node, std::uint32_t system_id);

 private:
  struct Thread {
    Ns start = -kMaxTime;  // Of its last call.
    Ns end = -kMaxTime;
    std::uint64_t call = 0;  // That call's number among all calls. 0 before its first.
  };

  bool waited_for_others(const Thread& self, Ns now) const;

  std::unordered_map<std::uint32_t, std::uint32_t> indexes_;
  std::vector<Thread> threads_;
  std::uint64_t calls_ = 0;
  std::uint32_t last_id_ = 0;
  std::uint32_t last_index_ = 0;
};

}  // namespace memtoll
