#include "analyzer/pipeline/analyze/time_use.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "analyzer/model/timeline/timeline.hpp"

namespace memtoll {
namespace {

// A cost is large if it takes this share of the loop, or outside the loop, of all CUDA activity.
constexpr double kLargeShare = 0.1;
// It is also large if it is most of start-up or teardown, and takes at least this share of the activity.
constexpr double kNoticeableShare = 0.02;

CallPurpose purpose_of(const Group& group) {
  if (group.direction == Direction::htod) return CallPurpose::uploading;
  if (group.direction == Direction::dtoh) return CallPurpose::downloading;
  switch (group.traits.role) {
    case ApiRole::pin:
    case ApiRole::unpin:
      return CallPurpose::pinning;
    case ApiRole::allocate:
    case ApiRole::free:
    case ApiRole::trim:
    case ApiRole::vmm:
      return CallPurpose::allocating;
    case ApiRole::launch:
    case ApiRole::graph_launch:
      return CallPurpose::launching;
    default:
      return CallPurpose::other;
  }
}

std::vector<LargeCost> costs_by_purpose(const Trace& trace, const Timeline& timeline,
                                        const SelectedFindings& selected) {
  std::vector<bool> in_a_finding(timeline.groups.size());
  for (const std::vector<GroupId>& groups : selected.evidence) {
    for (const GroupId id : groups) in_a_finding[id] = timeline.groups[id].is_copy() || timeline.groups[id].repeats;
  }
  std::map<std::pair<std::optional<Phase>, CallPurpose>, std::pair<LargeCost, const Group*>> sums;
  for (GroupId id = 0; id < timeline.groups.size(); ++id) {
    const Group& group = timeline.groups[id];
    const CallPurpose purpose = purpose_of(group);
    if (group.api == 0 || is_wait(group.traits.role) || (in_a_finding[id] && purpose != CallPurpose::launching))
      continue;
    auto& [cost, longest] = sums[{group.phase, purpose}];
    accumulate(cost.time, std::max<Ns>(0, group.sums.own));
    cost.calls += group.sums.calls;
    if (longest == nullptr || group.sums.own > longest->sums.own) longest = &group;
  }
  std::vector<LargeCost> costs;
  for (const auto& [key, sum] : sums) {
    const auto& [cost, longest] = sum;
    costs.push_back(
        {key.first, key.second, cost.time, cost.calls, trace.name(longest->api), timeline.location(*longest).site});
  }
  return costs;
}

}  // namespace

TimeUse time_use_of(const Trace& trace, const Timeline& timeline, const SelectedFindings& selected) {
  TimeUse use{.parts = timeline.time_parts, .large_costs = costs_by_purpose(trace, timeline, selected)};
  if (const Loop* loop = timeline.loop()) {
    use.loop = *loop;
    Saving sum;
    for (const Finding& finding : selected.findings) {
      if (const Saving* each = finding.main_step_saving(); each != nullptr && !finding.suspected) sum += *each;
    }
    use.step_saving = sum.at_most(loop->mean_step());
    use.start_up =
        std::max<Ns>(0, timeline.recorded_length({std::min(timeline.active.start, loop->start), loop->start}));
    const Ns end = loop->span().end;
    use.teardown = timeline.recorded_length({end, std::max(timeline.active.end, end)});
  }
  const Ns activity = timeline.recorded_length(timeline.active);
  std::erase_if(use.large_costs, [&](const LargeCost& cost) {
    if (cost.time < kMillisecond) return true;
    if (use.loop && cost.phase == Phase::loop) return share(cost.time, use.loop->recorded_time()) < kLargeShare;
    // Calls that the host makes while the GPU still runs the loop cost no time of their own.
    if (use.loop && cost.phase == Phase::teardown && 2 * use.teardown < cost.time) return true;
    const bool fills_its_phase =
        use.loop && 2 * cost.time > (cost.phase == Phase::start_up ? use.start_up : use.teardown);
    return share(cost.time, activity) < (fills_its_phase ? kNoticeableShare : kLargeShare);
  });
  std::ranges::stable_sort(use.large_costs, std::greater(), &LargeCost::time);
  return use;
}

}  // namespace memtoll
