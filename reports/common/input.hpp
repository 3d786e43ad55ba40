// Finds the host time in which a loop gets its input. `input-wait` prices it, and `gpu-idle` leaves it out.
#pragma once
#include <map>
#include <optional>

#include "reports/common/site_calls.hpp"

namespace memtoll {

// The sums of one place before the calls of each group.
struct InputPlace {
  std::map<GroupId, HostSums> before;
  HostSums total;
};

// By activity. HostActivity::code stands for a batch that the program's own code builds.
using Inputs = std::map<HostActivity, std::map<HostPlaceId, InputPlace>>;

// Only activities that take a good share of the loop count.
Inputs find_inputs(const Timeline& timeline);

}  // namespace memtoll
