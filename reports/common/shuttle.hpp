// Finds data that a compiler or Numba sends up before each kernel and fetches after it, without the user's asking.
#pragma once
#include <vector>

#include "reports/common/site_calls.hpp"

namespace memtoll {

struct Shuttle {
  SiteCalls copies;                   // In both directions.
  std::vector<GroupId> allocations;   // The calls that allocate and free the GPU's side each time.
  std::uint64_t bytes_in_a_step = 0;  // In one direction.
};

// One for each loop and line.
std::vector<Shuttle> find_shuttles(const RuleInput& input);

}  // namespace memtoll
