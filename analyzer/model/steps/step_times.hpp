// Times the steps of a loop, and leaves out its warm-up.
#pragma once
#include <optional>
#include <span>

#include "analyzer/base/loop.hpp"
#include "analyzer/model/steps/cut.hpp"

namespace memtoll::steps {

// `windows` says when the recorder was on, and is empty if it never paused. The result is empty if no step has a call.
std::optional<Loop> time_steps(const Sequence& sequence, const Cut& cut, std::span<const Interval> windows);

// Times the steps of `inner` that lie in `loop`, where the level around them has `outer_steps`. No call of the loop
// comes before `first_entry`.
LoopLevel time_inner_steps(const Sequence& sequence, std::uint64_t first_entry, const Loop& loop,
                           std::uint64_t outer_steps, const Rhythm& inner);

}  // namespace memtoll::steps
