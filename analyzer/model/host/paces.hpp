// Decides which of the loop's waits end at a time of their own, however early the loop begins to wait.
#pragma once
#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "analyzer/model/timeline/timeline.hpp"

namespace memtoll {

class Paces {
 public:
  explicit Paces(Timeline& timeline) : timeline_(timeline) {}

  // Sets the node's `pace` and `paced`: for `time` of its gap, its thread was at this place.
  void note(TimelineNode& node, HostPlaceId place, Ns time, bool beside);
  void finish();

 private:
  // A wait for a timer makes up for the work before it, so its period is steadier than its length. For a wait that
  // takes as long whenever it begins, it is the other way round.
  struct Waits {
    std::uint64_t count = 0;
    Ns time = 0;
    Ns last_end = 0;
    Ns last_gap = 0;
    Ns last_period = 0;
    Ns gap_changes = 0;
    Ns period_changes = 0;
  };

  Estimate<bool> judge(const Pace& pace, const Waits& waits) const;

  Timeline& timeline_;
  std::map<std::tuple<HostPlaceId, std::uint32_t, bool>, std::uint16_t> ids_;
  std::vector<Waits> waits_{1};
};

}  // namespace memtoll
