// Spreads the slices of one track over as many rows as a trace viewer needs.
#pragma once
#include <cstddef>
#include <set>
#include <utility>
#include <vector>

#include "memtoll/events.hpp"

namespace memtoll::exporting {

// A viewer can draw two slices in one row only if one contains the other or they do not overlap. Slices must be placed
// in order of their start, the longer first.
class Lanes {
 public:
  // Returns the slice's lane. Slices nest only in lane 0, and only inside one that was placed with `may_hold`.
  std::size_t place(Ns start, Ns end, bool may_hold) {
    while (!open_.empty() && open_.back().end <= start) open_.pop_back();
    if (open_.empty() || (open_.back().may_hold && end <= open_.back().end)) {
      open_.push_back({end, may_hold});
      return 0;
    }
    for (; !busy_.empty() && busy_.begin()->first <= start; busy_.erase(busy_.begin())) {
      idle_.insert(busy_.begin()->second);
    }
    const std::size_t lane = idle_.empty() ? busy_.size() + 1 : idle_.extract(idle_.begin()).value();
    busy_.emplace(end, lane);
    return lane;
  }

 private:
  struct Open {
    Ns end;
    bool may_hold;
  };

  std::vector<Open> open_;                     // In lane 0, the outermost first.
  std::set<std::pair<Ns, std::size_t>> busy_;  // The other lanes, and until when.
  std::set<std::size_t> idle_;
};

}  // namespace memtoll::exporting
