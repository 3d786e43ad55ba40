// Decides which of the loop's waits end at a time of their own, however early the loop begins to wait.
#pragma once
#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "analyzer/model/host/wait_rhythm.hpp"
#include "analyzer/model/timeline/timeline.hpp"

namespace memtoll {

class Paces {
 public:
  explicit Paces(Timeline& timeline) : timeline_(timeline) {}

  // Sets the node's `pace` and `paced`: for `time` of the `gap` before it, the loop or a thread beside it was here.
  void note(TimelineNode& node, HostPlaceId place, Ns time, Ns gap, bool beside);
  void finish();

 private:
  struct Waits {
    std::uint64_t count = 0;
    Ns time = 0;
    Ns last_end = 0;
    Ns usual_period = 0;
    WaitRhythm rhythm;
  };

  Estimate<bool> judge(const Pace& pace, const Waits& waits, std::uint64_t uploads) const;

  Timeline& timeline_;
  std::map<std::tuple<HostPlaceId, std::uint32_t, bool>, std::uint16_t> ids_;
  std::vector<Waits> waits_{1};
};

}  // namespace memtoll
