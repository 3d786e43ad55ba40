// Finds the downloads that the host answers with an upload before any kernel runs. It may be computing one from the
// other, as when it steps an environment with an action, and then it cannot do without the download.
#pragma once
#include <vector>

#include "analyzer/model/timeline/timeline.hpp"

namespace memtoll {

// For each group of downloads, the first upload that follows nearly all of them, or kNoGroup.
std::vector<GroupId> find_answers(const Timeline& timeline);

}  // namespace memtoll
