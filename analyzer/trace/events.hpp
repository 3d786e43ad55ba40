// Joins each call with its GPU work and its NVTX range, and puts the resulting events in time order.
#pragma once
#include <cstdint>
#include <functional>

#include "analyzer/trace/trace.hpp"

namespace memtoll {

// A call, a GPU operation, or both. A call that made several operations gives one event for each, side by side.
struct Event {
  Call call;               // Its id is 0 for an operation whose call was not recorded.
  GpuOp op;                // Its shape is 0 for a call that made none.
  NameId range = 0;        // The innermost range around the call.
  bool continues = false;  // The event before this one has the same call.

  bool has_call() const { return call.id != 0; }
  bool has_op() const { return op.shape != 0; }
  bool opens_call() const { return has_call() && !continues; }
  bool background() const { return has_op() ? op.background : call.background; }
  Ns time() const { return has_call() ? call.start : op.start; }
};

// Visits the events of a sealed trace in the order of their time().
void for_each_event(const Trace& trace, const std::function<void(const Event&)>& visit);

}  // namespace memtoll
