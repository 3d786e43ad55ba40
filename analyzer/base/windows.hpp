// The spans of time in which a recorder was on.
#pragma once
#include <algorithm>
#include <span>

#include "analyzer/base/arithmetic.hpp"

namespace memtoll {

// How much of `span` lies in the windows, which are in order. No windows means that the recorder was always on.
inline Ns length_within(std::span<const Interval> windows, Interval span) {
  Ns inside = windows.empty() ? length(span) : 0;
  for (auto window = std::ranges::upper_bound(windows, span.start, {}, &Interval::end);
       window != windows.end() && window->start < span.end; ++window) {
    inside = std::min(inside + overlap(*window, span), length(span));
  }
  return inside;
}

}  // namespace memtoll
