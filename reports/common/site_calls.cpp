#include "reports/common/site_calls.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "analyzer/base/arithmetic.hpp"

namespace memtoll {
namespace {

constexpr std::size_t kMostOtherSites = 8;
constexpr std::size_t kMostSites = 128;  // Each site costs a rule a few passes over all groups.

Ns weight(const Group& group) { return group.sums.own + group.sums.gpu; }

SiteCalls gather(const Timeline& timeline, std::vector<GroupId> groups, const std::multimap<GroupId, GroupId>& waits) {
  SiteCalls site_calls{.groups = std::move(groups)};
  for (const GroupId id : site_calls.groups) {
    const Group& group = timeline.groups[id];
    site_calls.sums += group.sums;
    site_calls.repeats |= group.repeats;
    if (site_calls.lead == nullptr || weight(group) > weight(*site_calls.lead)) site_calls.lead = &group;
    for (auto [wait, end] = waits.equal_range(id); wait != end; ++wait) {
      site_calls.waits.push_back(wait->second);
      site_calls.wait_sums += timeline.groups[wait->second].sums;
    }
  }
  // A profiler's trace can have fewer steps than would make a loop by themselves.
  const std::uint8_t loop = site_calls.lead->loop;
  const std::uint64_t steps = loop == kNoLoop ? kLoop : timeline.phases.loops[loop].steps;
  site_calls.in_loop = site_calls.repeats && site_calls.sums.count >= std::min(kLoop, steps);
  return site_calls;
}

std::multimap<GroupId, GroupId> waits_by_owner(const Timeline& timeline) {
  std::multimap<GroupId, GroupId> waits;
  for (GroupId id = 0; id < timeline.groups.size(); ++id) {
    if (timeline.groups[id].owner != kNoGroup) waits.emplace(timeline.groups[id].owner, id);
  }
  return waits;
}

}  // namespace

std::vector<GroupId> groups_where(const Timeline& timeline, const GroupFilter& passes) {
  std::vector<GroupId> groups;
  for (GroupId id = 0; id < timeline.groups.size(); ++id) {
    if (!timeline.groups[id].untimed_wait && passes(timeline.groups[id])) groups.push_back(id);
  }
  return groups;
}

std::vector<SiteCalls> calls_by_site(const Timeline& timeline, const GroupFilter& passes) {
  std::map<std::tuple<std::uint32_t, Direction, std::optional<Phase>, std::uint8_t>, std::vector<GroupId>> by_site;
  for (const GroupId id : groups_where(timeline, passes)) {
    const Group& group = timeline.groups[id];
    by_site[{group.location, group.direction, group.phase, group.loop}].push_back(id);
  }
  const auto waits = waits_by_owner(timeline);
  std::vector<SiteCalls> all_calls;
  all_calls.reserve(by_site.size());
  for (auto& [site, groups] : by_site) all_calls.push_back(gather(timeline, std::move(groups), waits));
  if (all_calls.size() <= kMostSites) return all_calls;

  std::ranges::stable_sort(all_calls, std::greater(), [](const SiteCalls& site_calls) {
    return site_calls.blocked() + site_calls.waited() + site_calls.sums.gpu;
  });
  std::map<std::pair<Direction, std::optional<Phase>>, std::vector<GroupId>> rest;
  for (const SiteCalls& site_calls : std::span(all_calls).subspan(kMostSites)) {
    std::ranges::copy(site_calls.groups,
                      std::back_inserter(rest[{site_calls.lead->direction, site_calls.lead->phase}]));
  }
  all_calls.resize(kMostSites);
  for (auto& [kind, groups] : rest) all_calls.push_back(gather(timeline, std::move(groups), waits));
  return all_calls;
}

SiteCalls calls_of(const Timeline& timeline, std::vector<GroupId> groups) {
  return gather(timeline, std::move(groups), waits_by_owner(timeline));
}

bool is_own_link_copy(const Timeline& timeline, const Group& group) {
  const Location& location = timeline.location(group);
  return group.crosses_link() && (!group.in_graph || group.captured) && !location.through_mpi && !location.through_nccl;
}

void place_in_run(const Timeline& timeline, std::optional<Phase> phase, std::uint8_t loop, bool repeats,
                  Finding& finding) {
  finding.phase = phase;
  finding.once = !repeats;
  if (!repeats || loop == kNoLoop) return;
  finding.steps = timeline.phases.loops[loop].steps;
  finding.step_time = timeline.phases.loops[loop].mean_step();
}

Proposal proposal_for(const RuleInput& input, const SiteCalls& site_calls) {
  const Timeline& timeline = input.timeline;
  Proposal proposal{.finding = {.count = site_calls.sums.count,
                                .bytes = site_calls.sums.bytes,
                                .blocked = site_calls.blocked(),
                                .waited = site_calls.waited(),
                                .span = site_calls.sums.span,
                                .site = timeline.location(*site_calls.lead).site,
                                .range = input.trace.name(site_calls.lead->range)},
                    .at_stake = site_calls.blocked() + site_calls.waited()};
  Finding& finding = proposal.finding;
  place_in_run(timeline, site_calls.lead->phase, site_calls.lead->loop, site_calls.repeats, finding);
  finding.details["api"] = input.trace.name(site_calls.lead->api);
  if (site_calls.lead->is_copy()) finding.details["direction"] = std::string(word(site_calls.lead->direction));
  if (timeline.location(*site_calls.lead).helper_wait == HelperWait::assumed) {
    finding.suspected = true;
    finding.basis = "No sample of the host shows this wait, so its length is a guess from the order of the calls.";
  }

  std::set<std::string> named{site_key(finding.site)};
  for (const auto* groups : {&site_calls.groups, &site_calls.waits}) {
    for (const GroupId id : *groups) {
      const Site& site = timeline.location(timeline.groups[id]).site;
      const bool in_the_loop = timeline.groups[id].sums.count >= kLoop || groups == &site_calls.groups;
      if (in_the_loop && finding.other_sites.size() < kMostOtherSites && named.insert(site_key(site)).second) {
        finding.other_sites.push_back(site);
      }
    }
  }
  return proposal;
}

void edit(TimelineEdits& edits, const std::vector<GroupId>& groups, const Edit& how) {
  for (const GroupId id : groups) edits.by_group[id] = how;
}

void edit(Proposal& proposal, const std::vector<GroupId>& groups, const Edit& how) {
  for (const Bound bound : kBounds) edit(proposal.edits[bound], groups, how);
}

}  // namespace memtoll
