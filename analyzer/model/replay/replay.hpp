#pragma once
#include <span>

#include "analyzer/model/replay/edits.hpp"
#include "analyzer/model/timeline/timeline.hpp"

namespace memtoll {

struct Scenario {
  TimelineEdits change;
  Bound bound = Bound::expected;
  Ns end = 0;
};

// Finds when the program's CUDA work would end in each scenario, without the recorder's overhead. Only the difference
// between two ends of one outlook means anything. Scenarios share their passes over the timeline, so ask for many.
void replay(const Timeline& timeline, std::span<Scenario> scenarios);

}  // namespace memtoll
