// Cuts each window of a light recording down to whole steps.
#pragma once
#include <vector>

#include "analyzer/trace/trace.hpp"

namespace memtoll::light {

// The spans to keep, in order, and at most one for each window. They all begin and end at the same point of a step, so
// they can be joined end to end. A window without steps is kept nearly whole, unless it is only a piece of one, or
// comes before the first.
std::vector<Interval> whole_steps(const Trace& trace);

}  // namespace memtoll::light
