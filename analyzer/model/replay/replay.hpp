#pragma once
#include <span>
#include <vector>

#include "analyzer/model/replay/edits.hpp"
#include "analyzer/model/replay/recorded_durations.hpp"
#include "analyzer/model/timeline/timeline.hpp"

namespace memtoll {

struct Scenario {
  TimelineEdits edits;
  Bound bound = Bound::expected;
  bool unpaced = false;  // Replay as if no input and no other thread could hold the loop back.
  // Set by replay().
  std::uint16_t pace = 0;  // The one that held a thread back most often, as in a TimelineNode.
  Ns end = 0;
  std::vector<Ns> arrivals;  // When each of the timeline's collectives starts.
};

// Computes when the program's CUDA work would end in each scenario. Each Bound subtracts a different overhead, so
// compare only the ends of scenarios with the same Bound. One pass over the timeline serves many scenarios, so one call
// with all of them is faster than a call for each.
void replay(const Timeline& timeline, std::span<Scenario> scenarios, OverheadMode mode = OverheadMode::subtract);

}  // namespace memtoll
