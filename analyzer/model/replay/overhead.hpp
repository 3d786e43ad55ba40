// The time that recording adds to each call. The replay subtracts it, or removing a call would seem to save it too.
#pragma once
#include "analyzer/model/timeline/group.hpp"

namespace memtoll {

struct Overhead {
  Ns in_call = 0;
  Ns before_call = 0;  // The callbacks' own time lies outside the call's timestamps.
  Ns on_gpu = 0;       // Between one queued operation and the next.
};

// docs/reference/performance.md gives the measurement, under "Cost of one call".
constexpr Overhead overhead_of(const Group& group) {
  constexpr Ns kCallbacks = 300;
  if (!group.has_op) return {.in_call = 500, .before_call = kCallbacks};
  if (group.kind == OpKind::kernel) return {.in_call = 1850, .before_call = kCallbacks};
  return {.in_call = group.sums.blocking_calls > 0 ? 2700 : 1100, .before_call = kCallbacks, .on_gpu = 700};
}

}  // namespace memtoll
