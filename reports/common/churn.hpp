// Memory that is taken and given back over and over, which `pin-churn` and `alloc-churn` both look for.
#pragma once
#include "reports/common/site_calls.hpp"

namespace memtoll {

struct Churn {
  SiteCalls site_calls;  // Both the taking and the giving back.
  Sums taken;
  Sums given_back;
  std::vector<GroupId> givers;
  const Group* top_taker = nullptr;
  const Group* top_giver = nullptr;  // Null if nothing is given back.
};

// One for each stretch of time in which calls of the two roles alternate with GPU work. The virtual-memory calls
// count as allocating and freeing.
std::vector<Churn> find_churn(const RuleInput& input, ApiRole take, ApiRole give_back);

// True where the group's calls come from a library that keeps freed GPU memory for reuse.
bool caches_memory(const Timeline& timeline, const Group& group);

// A proposal to keep the memory instead, with the calls' latencies in its table.
Proposal proposal_to_keep(const RuleInput& input, const Churn& churn);

}  // namespace memtoll
