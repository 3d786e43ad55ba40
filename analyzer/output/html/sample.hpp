// Chooses the events that the page shows one by one.
#pragma once
#include <cstddef>
#include <vector>

#include "analyzer/output/html/marks.hpp"

namespace memtoll::html {

struct Sample {
  std::vector<Mark> marks;         // In the order of their start.
  std::vector<Interval> complete;  // Sorted and apart. Every event that touches one of these is among the marks.
};

// A stretch that is to be shown whole, and the number of marks that touch it.
struct Reserved {
  Interval span;
  std::size_t marks = 0;
};

// Keeps `room` marks in bounded memory. The reserved stretch takes what it needs, up to seven eighths. Half of the rest
// goes to close-ups: stretches with all their events, which show how a loop runs. The other half goes to the longest
// events of each track, and so of each finding.
class Sampler {
 public:
  // A close-up starts where one of `spans` does, and ends with it or when its room is used up.
  Sampler(std::size_t room, std::size_t tracks, const std::vector<Interval>& spans, Reserved reserved);

  void add(const Mark& mark);
  Sample finish();

 private:
  struct CloseUp {
    Interval span;
    std::size_t room = 0;
    std::vector<Mark> heap;
  };

  std::vector<CloseUp> close_ups_;
  std::vector<std::vector<Mark>> longest_;
  std::size_t room_per_track_ = 0;
};

}  // namespace memtoll::html
