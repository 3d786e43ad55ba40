// Finds memory that is acquired and released over and over, for `pin-churn` and `alloc-churn`.
#pragma once
#include "reports/common/site_calls.hpp"

namespace memtoll {

struct Churn {
  SiteCalls site_calls;  // The calls that acquire and those that release.
  Sums acquired;
  Sums released;
  std::vector<GroupId> releases;
  const Group* top_acquire = nullptr;
  const Group* top_release = nullptr;  // Null if nothing is released.
};

// Returns one Churn for each stretch of time in which calls of the two roles alternate with GPU work. The
// virtual-memory calls count as allocating and freeing.
std::vector<Churn> find_churn(const RuleInput& input, ApiRole acquire, ApiRole release);

// True where the group's calls come from a library that keeps freed GPU memory for reuse.
bool caches_memory(const Timeline& timeline, const Group& group);

// A proposal to keep the memory instead, with the calls' latencies in its table.
Proposal proposal_to_keep(const RuleInput& input, const Churn& churn);

}  // namespace memtoll
