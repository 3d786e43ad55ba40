#pragma once
#include "analyzer/model/timeline/timeline.hpp"

namespace memtoll {

// Finds how long the GPUs were busy, and how much of each copy ran beside other work.
class Occupancy {
 public:
  void add(const TimelineNode& node, const Group& group);
  void add_untimed(Interval span);  // Work without times ran at some point of this span.
  void finish(Timeline& timeline);

 private:
  struct Use {
    Ns start;
    Ns end;
    GroupId group;  // kNoGroup for work without times.
    std::uint8_t gpu;
    bool crosses_link;
  };
  Sorter<Use, By<&Use::start>> uses_;
  bool any_untimed_ = false;
};

}  // namespace memtoll
