#pragma once
#include <vector>

#include "analyzer/trace/trace.hpp"

namespace memtoll {

// The union of some intervals, in bounded memory. It is exact up to 65,536 separate pieces. Beyond that, neighbouring
// pieces are merged: the total stays exact, and only the two ends of a span that is asked about are estimated.
class CoveredTime {
 public:
  // Intervals come in the order of their start, and may overlap.
  void add(Interval span);

  Ns total() const { return pieces_.empty() ? 0 : pieces_.back().total; }
  Ns within(Interval span) const { return before(span.end) - before(span.start); }
  // Where the piece that holds `time` begins, or `time` itself if it is not covered.
  Ns covered_since(Ns time) const;

 private:
  struct Piece {
    Ns start;
    Ns end;
    Ns total;  // The covered time up to `end`.
  };

  Ns before(Ns time) const;
  void merge_neighbours();

  std::vector<Piece> pieces_;
  // A piece absorbs the next interval, with the gap before it, as long as it stays shorter than this.
  Ns longest_merged_ = 0;
};

}  // namespace memtoll
