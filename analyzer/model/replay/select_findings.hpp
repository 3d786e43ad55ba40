// Decides which proposals become findings, and shares the saving out among them.
#pragma once
#include <vector>

#include "analyzer/findings/not_seen.hpp"
#include "analyzer/model/replay/proposal.hpp"
#include "analyzer/model/timeline/timeline.hpp"

namespace memtoll {

struct SelectedFindings {
  std::vector<Finding> findings;  // Each saves what it adds to those before it, so no time is claimed twice.
  std::vector<Finding> not_worth_fixing;
  Saving saving;                               // Of the findings that are not merely suspected.
  std::vector<std::vector<GroupId>> evidence;  // See Evidence in report/analyze.hpp.
  std::optional<NotSeen> unpriced;             // The proposals beyond the limit, if together they could matter.
};

// `lifetime` is that of the whole process.
SelectedFindings select_findings(const Timeline& timeline, Ns lifetime, std::vector<Proposal> proposals);

}  // namespace memtoll
