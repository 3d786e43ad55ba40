// Decides which proposals become findings, and divides the total saving among them.
#pragma once
#include <vector>

#include "analyzer/findings/not_seen.hpp"
#include "analyzer/model/replay/proposal.hpp"
#include "analyzer/model/timeline/timeline.hpp"

namespace memtoll {

struct SelectedFindings {
  std::vector<Finding> findings;  // Each saves what it adds to those before it, so no time is claimed twice.
  std::vector<Finding> not_worth_fixing;
  Saving saving;  // The total, without the suspected findings.
  // The groups behind each entry of `findings`, and then of `not_worth_fixing`.
  std::vector<std::vector<GroupId>> evidence;
  // For the same entries, SavingCalculator::head_starts() on top of the findings before it.
  std::vector<Estimate<std::vector<Ns>>> head_starts;
  std::optional<NotSeen> unpriced;  // The proposals that were too many to replay, if together they could matter.
};

// `lifetime` is that of the whole process.
SelectedFindings select_findings(const Timeline& timeline, Ns lifetime, std::vector<Proposal> proposals);

}  // namespace memtoll
