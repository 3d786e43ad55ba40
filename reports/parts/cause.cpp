#include "reports/parts/cause.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "analyzer/support/arithmetic.hpp"

namespace memtoll {
namespace {

constexpr std::size_t kMostOtherSites = 8;
constexpr std::size_t kMostCauses = 128;  // Each costs a rule a few walks over all groups.

Ns weight(const Group& group) { return group.sums.own + group.sums.gpu; }

// A site may run many times a step. The rarest call that spans the same time, and that keeps a whole ratio to the
// site's calls, marks the steps. A hiccup splits a burst, so bursts keep no ratio, and mark no steps by themselves.
std::uint64_t steps_of(const Timeline& timeline, const Cause& cause) {
  std::uint64_t calls = 0;
  for (const GroupId id : cause.groups) {
    if (timeline.groups[id].location == cause.lead->location) calls += timeline.groups[id].sums.calls;
  }
  const bool bursts = cause.lead->in_burst;
  std::uint64_t steps = calls;
  for (const Group& group : timeline.groups) {
    if (group.sums.calls < kLoop || group.sums.calls >= steps || group.is_copy()) continue;
    const Interval span = group.sums.span;
    if (share(overlap(span, cause.sums.span), length(hull(span, cause.sums.span))) <= 0.7) continue;
    const std::uint64_t count = group.calls_alike;
    if (count < steps && (bursts || calls % count == 0)) steps = count;
  }
  return steps < kLoop || (bursts && steps == calls) ? 0 : steps;
}

Cause gather(const Timeline& timeline, std::vector<GroupId> groups, const std::multimap<GroupId, GroupId>& waits) {
  Cause cause{.groups = std::move(groups)};
  for (const GroupId id : cause.groups) {
    const Group& group = timeline.groups[id];
    cause.sums += group.sums;
    if (cause.lead == nullptr || weight(group) > weight(*cause.lead)) cause.lead = &group;
    for (auto [wait, end] = waits.equal_range(id); wait != end; ++wait) {
      cause.waits.push_back(wait->second);
      cause.wait_sums += timeline.groups[wait->second].sums;
    }
  }
  return cause;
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
    if (!timeline.groups[id].unpriced && passes(timeline.groups[id])) groups.push_back(id);
  }
  return groups;
}

std::vector<Cause> causes_by_site(const Timeline& timeline, const GroupFilter& passes) {
  std::map<std::pair<std::uint32_t, Direction>, std::vector<GroupId>> by_site;
  for (const GroupId id : groups_where(timeline, passes)) {
    by_site[{timeline.groups[id].location, timeline.groups[id].direction}].push_back(id);
  }
  const auto waits = waits_by_owner(timeline);
  std::vector<Cause> causes;
  causes.reserve(by_site.size());
  for (auto& [site, groups] : by_site) causes.push_back(gather(timeline, std::move(groups), waits));
  if (causes.size() <= kMostCauses) return causes;

  std::ranges::stable_sort(causes, std::greater(),
                           [](const Cause& cause) { return cause.blocked() + cause.waited() + cause.sums.gpu; });
  std::map<Direction, std::vector<GroupId>> rest;
  for (const Cause& cause : std::span(causes).subspan(kMostCauses)) {
    std::ranges::copy(cause.groups, std::back_inserter(rest[cause.lead->direction]));
  }
  causes.resize(kMostCauses);
  for (auto& [direction, groups] : rest) causes.push_back(gather(timeline, std::move(groups), waits));
  return causes;
}

Cause cause_of(const Timeline& timeline, std::vector<GroupId> groups) {
  return gather(timeline, std::move(groups), waits_by_owner(timeline));
}

bool is_own_link_copy(const Timeline& timeline, const Group& group) {
  const Location& location = timeline.location(group);
  return group.crosses_link() && !group.in_graph && !location.through_mpi && !location.through_nccl;
}

Proposal proposal_for(const Subject& subject, const Cause& cause) {
  const Timeline& timeline = subject.timeline;
  Proposal proposal{.finding = {.count = cause.sums.count,
                                .bytes = cause.sums.bytes,
                                .blocked = cause.blocked(),
                                .waited = cause.waited(),
                                .span = cause.sums.span,
                                .site = timeline.location(*cause.lead).site,
                                .range = subject.trace.name(cause.lead->range),
                                .steps = steps_of(timeline, cause)},
                    .at_stake = cause.blocked() + cause.waited()};
  Finding& finding = proposal.finding;
  finding.details["api"] = subject.trace.name(cause.lead->api);
  if (cause.lead->is_copy()) finding.details["direction"] = std::string(word(cause.lead->direction));

  std::set<std::string> named{site_key(finding.site)};
  for (const auto* groups : {&cause.groups, &cause.waits}) {
    for (const GroupId id : *groups) {
      const Site& site = timeline.location(timeline.groups[id]).site;
      const bool in_the_loop = timeline.groups[id].sums.count >= kLoop || groups == &cause.groups;
      if (in_the_loop && finding.other_sites.size() < kMostOtherSites && named.insert(site_key(site)).second) {
        finding.other_sites.push_back(site);
      }
    }
  }
  return proposal;
}

void edit(Change& change, const std::vector<GroupId>& groups, const Edit& how) {
  for (const GroupId id : groups) change.edits[id] = how;
}

void edit(Proposal& proposal, const std::vector<GroupId>& groups, const Edit& how) {
  for (const Outlook outlook : kOutlooks) edit(proposal.change[outlook], groups, how);
}

}  // namespace memtoll
