#include "reports/common/churn.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/histogram.hpp"
#include "analyzer/base/text.hpp"
#include "reports/common/wording.hpp"

namespace memtoll {
namespace {

// Keeps the groups whose calls recur after kernels or large copies, and so are part of a loop. Many calls in a row only
// set a program up or tear it down.
std::vector<GroupId> recurring(const Timeline& timeline, std::vector<GroupId> groups) {
  if (groups.empty()) return groups;
  std::vector<std::uint64_t> returns(timeline.groups.size());
  std::vector<std::uint64_t> ops_at_last_call(timeline.groups.size());
  std::uint64_t ops = 0;
  timeline.nodes.for_each([&](const TimelineNode& node) {
    if (node.has_op() && !timeline.groups[node.group].small) ++ops;
    if (std::exchange(ops_at_last_call[node.group], ops) != ops) ++returns[node.group];
  });
  std::erase_if(groups, [&](GroupId id) { return returns[id] < kLoop; });
  return groups;
}

// The virtual-memory calls split an allocation and a free into several calls each.
struct Part {
  ApiRole role;        // The role of the whole sequence: allocate or free.
  bool counts = true;  // This is the one call of the sequence that is counted.
};

Part part_of(const Trace& trace, const Group& group) {
  if (group.traits.role != ApiRole::vmm) return {group.traits.role};
  const std::string_view name = plain_api_name(trace.name(group.api));
  const bool frees = name.ends_with("Release") || name.ends_with("Unmap");
  return {frees ? ApiRole::free : ApiRole::allocate, name.ends_with("Release") || name.ends_with("Create")};
}

// `vmm-contention` handles a program that makes its own virtual-memory calls from several threads.
bool maps_from_several_threads(const Timeline& timeline) {
  const auto maps = [](const Group& group) { return group.traits.role == ApiRole::vmm; };
  if (std::ranges::none_of(timeline.groups, maps)) return false;
  std::set<std::uint32_t> threads;
  timeline.nodes.for_each([&](const TimelineNode& node) {
    if (maps(timeline.groups[node.group])) threads.insert(node.thread);
  });
  return threads.size() > 1;
}

// Unmapping does not wait for the GPU as a plain free does, so an allocator waits first, on the same line.
void add_waits_before_unmapping(const Timeline& timeline, Churn& churn) {
  std::set<std::string> lines;
  for (const GroupId id : churn.releases) {
    const Group& group = timeline.groups[id];
    const Site& site = timeline.location(group).site;
    if (group.traits.role == ApiRole::vmm && site.line != 0) lines.insert(site_key(site));
  }
  if (lines.empty()) return;
  for (GroupId id = 0; id < timeline.groups.size(); ++id) {
    const Group& group = timeline.groups[id];
    if (!is_wait(group.traits.role) || group.loop != churn.site_calls.lead->loop ||
        !lines.contains(site_key(timeline.location(group).site)))
      continue;
    churn.site_calls.groups.push_back(id);
    churn.site_calls.sums += group.sums;
  }
}

Churn churn_of(const RuleInput& input, std::vector<GroupId> groups, ApiRole acquire) {
  const Timeline& timeline = input.timeline;
  Churn churn{.site_calls = calls_of(timeline, std::move(groups))};
  for (const GroupId id : churn.site_calls.groups) {
    const Group& group = timeline.groups[id];
    const Part part = part_of(input.trace, group);
    if (!part.counts) continue;
    (part.role == acquire ? churn.acquired : churn.released) += group.sums;
    if (part.role != acquire) churn.releases.push_back(id);
    const Group*& top = part.role == acquire ? churn.top_acquire : churn.top_release;
    if (top == nullptr || group.sums.own > top->sums.own) top = &group;
  }
  add_waits_before_unmapping(timeline, churn);
  churn.site_calls.repeats = true;
  return churn;
}

void add_latencies(const RuleInput& input, const SiteCalls& site_calls, Finding& finding) {
  std::map<NameId, Histogram> by_api;
  std::vector<Histogram*> of_group(input.timeline.groups.size());
  for (const GroupId id : site_calls.groups) of_group[id] = &by_api[input.timeline.groups[id].api];
  input.timeline.nodes.for_each([&](const TimelineNode& node) {
    if (of_group[node.group] != nullptr) of_group[node.group]->add(node.end - node.start);
  });
  finding.table.columns = {"Call", "Count", "Median", "p99", "Worst"};
  Ns worst = 0;
  for (const auto& [api, times] : by_api) {
    finding.table.rows.push_back({input.trace.name(api), format_count(times.count()),
                                  format_duration(times.quantile(0.5)), format_duration(times.quantile(0.99)),
                                  format_duration(times.longest())});
    worst = std::max(worst, times.longest());
  }
  finding.details["worst_ns"] = worst;
}

}  // namespace

bool caches_memory(const Timeline& timeline, const Group& group) {
  const Framework framework = timeline.location(group).framework;
  return framework == Framework::pytorch || framework == Framework::cupy || framework == Framework::julia;
}

std::vector<Churn> find_churn(const RuleInput& input, ApiRole acquire, ApiRole release) {
  const Timeline& timeline = input.timeline;
  const bool contended = acquire == ApiRole::allocate && maps_from_several_threads(timeline);
  const auto acquires_or_releases = [&](const Group& group) {
    if (group.traits.role == ApiRole::vmm && contended && !caches_memory(timeline, group)) return false;
    // The loader's thread fills PyTorch's cache with the batches in flight. That is the price of pinning them.
    if (group.traits.role == ApiRole::pin && purpose_of(input, group) == sites::CallPurpose::loader_pinning)
      return false;
    const ApiRole role = part_of(input.trace, group).role;
    return (role == acquire || role == release) && !group.traits.async && group.sums.count >= kLoop &&
           (group.loop != kNoLoop || !timeline.phases.main);
  };
  std::vector<GroupId> groups = recurring(timeline, groups_where(timeline, acquires_or_releases));
  std::ranges::sort(groups, {}, [&](GroupId id) { return timeline.groups[id].sums.span.start; });
  std::vector<Churn> churns;
  for (auto first = groups.begin(), last = first; first != groups.end(); first = last) {
    for (Ns until = timeline.groups[*first].sums.span.end;
         last != groups.end() && timeline.groups[*last].sums.span.start <= until; ++last) {
      until = std::max(until, timeline.groups[*last].sums.span.end);
    }
    Churn churn = churn_of(input, {first, last}, acquire);
    if (churn.top_acquire != nullptr) churns.push_back(std::move(churn));
  }
  return churns;
}

Proposal proposal_to_keep(const RuleInput& input, const Churn& churn) {
  Proposal proposal = proposal_for(input, churn.site_calls);
  proposal.finding.count = churn.acquired.count;
  proposal.finding.bytes = churn.acquired.bytes;
  add_latencies(input, churn.site_calls, proposal.finding);
  for (const GroupId id : churn.site_calls.groups) {
    const bool acquires =
        part_of(input.trace, input.timeline.groups[id]).role == part_of(input.trace, *churn.top_acquire).role;
    edit(proposal, {id}, {.waiting = Waiting::skip, .removed = true, .keep_first = acquires});
    // Releasing memory waits for the GPU, and the program may rely on that wait.
    proposal.edits.low.by_group[id].waiting = Waiting::keep;
  }
  return proposal;
}

}  // namespace memtoll
