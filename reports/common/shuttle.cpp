#include "reports/common/shuttle.hpp"

#include <algorithm>
#include <map>

#include "reports/common/wording.hpp"

namespace memtoll {
namespace {

// The line of a launch or of a directive, in one loop. Without stacks, all calls of a loop have one place.
using Place = std::tuple<std::uint8_t, std::string, std::uint32_t>;

Place place_of(const Timeline& timeline, const Group& group) {
  const Site& site = timeline.location(group).site;
  return {group.loop, site.file, site.line};
}

bool is_implicit(const RuleInput& input, const Group& group) {
  return purpose_of(input, group) == sites::CallPurpose::kernel_argument ||
         directives_of(input, group) != sites::Directives::none;
}

// A directive's copies count only if about as much comes back as went up, and about as often as kernels run. Otherwise
// the program may well have a data region, and update just what the host needs.
bool surrounds_each_kernel(const Timeline& timeline, std::uint8_t loop, const Sums& up, const Sums& down) {
  std::uint64_t kernels = 0;
  for (const Group& group : timeline.groups) {
    if (group.has_op && group.kind == OpKind::kernel && group.loop == loop)
      kernels = std::max(kernels, group.sums.count);
  }
  return kernels > 0 && 2 * down.count >= kernels && 2 * up.count >= kernels && 4 * down.bytes >= up.bytes &&
         4 * up.bytes >= down.bytes;
}

}  // namespace

std::vector<Shuttle> find_shuttles(const RuleInput& input) {
  const Timeline& timeline = input.timeline;
  std::map<Place, std::vector<GroupId>> by_place;
  const auto is_candidate = [&](const Group& group) {
    return group.repeats && group.loop != kNoLoop && is_own_link_copy(timeline, group) && is_implicit(input, group);
  };
  for (const GroupId id : groups_where(timeline, is_candidate)) {
    Place place = place_of(timeline, timeline.groups[id]);
    // A directive's downloads have the line of the construct's end.
    if (timeline.location(timeline.groups[id]).framework != Framework::numba) std::get<2>(place) = 0;
    by_place[place].push_back(id);
  }

  std::vector<Shuttle> shuttles;
  for (const auto& [place, groups] : by_place) {
    Sums up;
    Sums down;
    for (const GroupId id : groups)
      (timeline.groups[id].direction == Direction::htod ? up : down) += timeline.groups[id].sums;
    const std::uint8_t loop = std::get<0>(place);
    const bool by_numba = timeline.location(timeline.groups[groups.front()]).framework == Framework::numba;
    if (up.count < kLoop || down.count < kLoop || (!by_numba && !surrounds_each_kernel(timeline, loop, up, down)))
      continue;
    const auto allocates = [&, &place = place](const Group& group) {
      const ApiRole role = group.traits.role;
      return by_numba && (role == ApiRole::allocate || role == ApiRole::free) && place_of(timeline, group) == place;
    };
    shuttles.push_back({calls_of(timeline, groups), groups_where(timeline, allocates),
                        std::max(up.bytes, down.bytes) / timeline.phases.loops[loop].steps});
  }
  return shuttles;
}

}  // namespace memtoll
