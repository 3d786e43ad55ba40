// The calls that one fix would change, gathered from the timeline's groups.
#pragma once
#include <functional>
#include <string>
#include <vector>

#include "reports/rule.hpp"

namespace memtoll {

// Fewer calls than this are no loop. A fix that overlaps one step with the next has nothing to work on.
inline constexpr std::uint64_t kLoop = 4;

struct SiteCalls {
  std::vector<GroupId> groups;
  std::vector<GroupId> waits;   // Those that only serve these groups' copies.
  const Group* lead = nullptr;  // The group that takes the most time. Its site is the finding's.
  Sums sums;
  Sums wait_sums;

  Ns blocked() const { return sums.own + wait_sums.own; }
  Ns waited() const { return sums.waited + wait_sums.waited; }
};

using GroupFilter = std::function<bool(const Group&)>;

// One cause for each site and direction among the groups that pass. Of very many, the slightest share one.
std::vector<SiteCalls> calls_by_site(const Timeline& timeline, const GroupFilter& passes);

// One cause of exactly these groups. There must be at least one.
SiteCalls calls_of(const Timeline& timeline, std::vector<GroupId> groups);
std::vector<GroupId> groups_where(const Timeline& timeline, const GroupFilter& passes);

// A copy between host and GPU that the program's own code can change: one outside a graph and outside MPI.
bool is_own_link_copy(const Timeline& timeline, const Group& group);

// A proposal with the cause's figures, sites, range and loop filled in.
Proposal proposal_for(const RuleInput& input, const SiteCalls& site_calls);

// Gives the groups one edit, in one outlook or in all.
void edit(TimelineEdits& change, const std::vector<GroupId>& groups, const Edit& how);
void edit(Proposal& proposal, const std::vector<GroupId>& groups, const Edit& how);

}  // namespace memtoll
