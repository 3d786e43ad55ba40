#include "reports/common/answers.hpp"

#include <algorithm>
#include <array>
#include <map>

namespace memtoll {

std::vector<GroupId> find_answers(const Timeline& timeline) {
  constexpr std::size_t kMostDownloadsInARow = 16;
  std::array<std::vector<GroupId>, kMaxThreads> unanswered;
  std::map<std::pair<GroupId, GroupId>, std::uint64_t> counts;
  timeline.nodes.for_each([&](const TimelineNode& node) {
    const Group& group = timeline.groups[node.group];
    if (!group.has_op || !node.has_call) return;
    std::vector<GroupId>& downloads = unanswered[node.thread];
    if (group.direction == Direction::dtoh) {
      if (downloads.size() < kMostDownloadsInARow) downloads.push_back(node.group);
      return;
    }
    if (group.direction == Direction::htod) {
      for (const GroupId download : downloads) ++counts[{download, node.group}];
    }
    downloads.clear();
  });
  std::vector<GroupId> answers(timeline.groups.size(), kNoGroup);
  for (const auto& [pair, count] : counts) {
    if (count * 5 >= timeline.groups[pair.first].sums.count * 4) answers[pair.first] = pair.second;
  }
  return answers;
}

}  // namespace memtoll
