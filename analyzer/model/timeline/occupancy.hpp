#pragma once
#include "analyzer/model/timeline/timeline.hpp"

namespace memtoll {

// Finds how long the GPUs were busy, with what, and how much of each copy ran beside other work.
class Occupancy {
 public:
  void add(const TimelineNode& node, const Group& group);
  void add_untimed(Interval span);          // Work without times ran at some point of this span.
  void add_wait(const TimelineNode& node);  // A call that blocked its thread.
  void finish(Timeline& timeline);

 private:
  struct Use {
    Ns start;
    Ns end;
    GroupId group;  // kNoGroup for work without times.
    std::uint8_t gpu;
    bool crosses_link;
    bool is_wait = false;  // The host's wait ended at `start`, and had lasted for `end - start`.
  };
  Sorter<Use, By<&Use::start>> uses_;
  bool any_untimed_ = false;
};

}  // namespace memtoll
