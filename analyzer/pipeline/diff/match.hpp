// Pairs the findings of one run with those of another.
#pragma once
#include <vector>

#include "analyzer/pipeline/diff/lines.hpp"
#include "analyzer/pipeline/diff/run.hpp"

namespace memtoll::diff {

// The same problem in both runs. Each run pools its small sites separately, so a side can have several findings.
struct Match {
  std::vector<const Finding*> before;  // In the order of their rank. Empty if it is new.
  std::vector<const Finding*> after;   // Empty if it is no longer reported.
  // If one run does not report the finding under this rule, what the rule matched there all the same. May be null.
  const Finding* unreported = nullptr;
  // For a new finding outside the steps, BEFORE's finding in the steps at the same line. May be null.
  const Finding* in_steps_before = nullptr;
  bool certain = true;          // False if the pairing rests only on order or similarity.
  bool maybe_replaced = false;  // Its line and its size both changed, so it may be a different call.
};

// Each finding is in exactly one match. The matches point into the runs.
std::vector<Match> match_findings(const Run& before, const Run& after, const Lines& lines);

}  // namespace memtoll::diff
