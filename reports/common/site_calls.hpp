// The calls that one fix would change, gathered from the timeline's groups.
#pragma once
#include <functional>
#include <string>
#include <vector>

#include "reports/rule.hpp"

namespace memtoll {

// Fewer calls than this do not count as a loop, so a fix cannot overlap one step with the next.
inline constexpr std::uint64_t kLoop = 4;

struct SiteCalls {
  std::vector<GroupId> groups;
  std::vector<GroupId> waits;   // The groups of the waits that only serve these groups' copies.
  const Group* lead = nullptr;  // The group that takes the most time. Its site is the finding's.
  Sums sums;
  Sums wait_sums;
  bool repeats = false;  // The calls come again in later steps. If not, no advice for a loop fits them.
  bool in_loop = false;  // They come often enough for a fix to overlap one step with the next.

  Ns blocked() const { return sums.own + wait_sums.own; }
  Ns waited() const { return sums.waited + wait_sums.waited; }
};

using GroupFilter = std::function<bool(const Group&)>;

// Gathers the groups that pass the filter by site, direction and loop. If there are very many sites, the least costly
// ones are merged into one entry for each direction and phase.
std::vector<SiteCalls> calls_by_site(const Timeline& timeline, const GroupFilter& passes);

// Gathers exactly these groups. There must be at least one.
SiteCalls calls_of(const Timeline& timeline, std::vector<GroupId> groups);
std::vector<GroupId> groups_where(const Timeline& timeline, const GroupFilter& passes);

// A copy between host and GPU that the program's own code can change: one that neither MPI nor NCCL made, nor
// a graph whose capture was not seen.
bool is_own_link_copy(const Timeline& timeline, const Group& group);

// Sets the finding's phase, and its steps if it repeats in a loop. `loop` is as in a Group.
void place_in_run(const Timeline& timeline, std::optional<Phase> phase, std::uint8_t loop, bool repeats,
                  Finding& finding);

// A proposal with the figures, sites, NVTX range, phase and steps of these calls filled in.
Proposal proposal_for(const RuleInput& input, const SiteCalls& site_calls);

// Applies the same edit to all these groups, for one bound or for all three.
void edit(TimelineEdits& edits, const std::vector<GroupId>& groups, const Edit& how);
void edit(Proposal& proposal, const std::vector<GroupId>& groups, const Edit& how);

}  // namespace memtoll
