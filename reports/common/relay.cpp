#include "reports/common/relay.hpp"

#include <map>

#include "reports/common/site_calls.hpp"

namespace memtoll {
namespace {

constexpr std::size_t kMostBuffers = 4096;

}  // namespace

std::vector<Relay> find_relays(const Timeline& timeline) {
  const auto any = [&](Direction way) {
    return !groups_where(timeline, [&](const Group& group) { return group.direction == way && !group.small; }).empty();
  };
  if (!any(Direction::dtoh) || !any(Direction::htod)) return {};

  struct Filled {
    std::uint64_t bytes;
    GroupId by;
  };
  std::map<std::uint64_t, Filled> buffers;
  std::map<std::pair<GroupId, GroupId>, std::uint64_t> counts;
  timeline.nodes.for_each([&](const TimelineNode& node) {
    const Group& group = timeline.groups[node.group];
    if (group.small || !is_own_link_copy(timeline, group)) return;
    if (group.direction == Direction::dtoh) {
      if (buffers.size() >= kMostBuffers) buffers.clear();
      buffers[node.address] = {node.bytes, node.group};
    } else if (const auto filled = buffers.extract(node.address); filled && filled.mapped().bytes == node.bytes) {
      ++counts[{filled.mapped().by, node.group}];
    }
  });

  std::vector<Relay> relays;
  for (const auto& [pair, count] : counts) {
    const auto [down, up] = pair;
    if (count * 5 >= timeline.groups[up].sums.count * 4 && count * 5 >= timeline.groups[down].sums.count * 4)
      relays.push_back({down, up});
  }
  return relays;
}

}  // namespace memtoll
