// Finds when the GPU sat idle between a program's kernels, and what the host did then.
#pragma once
#include <string>
#include <vector>

#include "reports/common/site_calls.hpp"

namespace memtoll {

// The idle time before the calls of one group.
struct IdleGaps {
  Ns time = 0;
  Ns longest = 0;
  Ns dispatching = 0;  // The part of `time` in gaps so short that they are a framework's own time for one operation.
  Ns brief = 0;        // The part in longer gaps that are still too short to be sampled.
  Ns launching = 0;    // More idle time, inside these calls if they are launches.
  std::uint64_t count = 0;
};

// One thing that the host did while the GPU was idle.
struct IdleCause {
  HostActivity activity = HostActivity::unseen;
  bool launching = false;  // It issued one operation after another. This cause has no activity.
  Ns time = 0;
  GroupId next = 0;  // The calls that most often came next.
  HostPlaceId place = 0;
};

struct IdleTime {
  std::vector<IdleGaps> by_group;
  std::vector<IdleCause> causes;  // The longest first. What `input-wait` covers is left out.
};

// This covers the loop. Without one, it covers the time from the first kernel to the last.
IdleTime find_idle_time(const RuleInput& input);

}  // namespace memtoll
