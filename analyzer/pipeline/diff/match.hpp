// Says which finding of one run is which of another.
#pragma once
#include <vector>

#include "analyzer/pipeline/diff/lines.hpp"
#include "analyzer/pipeline/diff/run.hpp"

namespace memtoll::diff {

// Findings that are one and the same. Slight sites are pooled in each run anew, so a side can have several.
struct Match {
  std::vector<const Finding*> before;  // In the order of their rank. Empty if it is new.
  std::vector<const Finding*> after;   // Empty if it is no longer reported.
  // What its rule still matches, or matched already, on the side that does not report it under that rule.
  const Finding* trace = nullptr;
  bool certain = true;          // False where only order or likeness speaks for it.
  bool maybe_replaced = false;  // Its line and its size both changed, so it can be another call in its place.
};

// Each finding is in one match. They point into the runs.
std::vector<Match> match_findings(const Run& before, const Run& after, const Lines& lines);

}  // namespace memtoll::diff
