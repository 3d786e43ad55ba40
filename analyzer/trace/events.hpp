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

// The events of a sealed trace in the order of their time(). Putting them in order takes a pass over the trace, which
// several visits can share.
class OrderedEvents {
 public:
  explicit OrderedEvents(const Trace& trace);

  const Trace& trace() const { return trace_; }
  void for_each(const std::function<void(const Event&)>& visit) const;

 private:
  struct ByTime {
    Ns operator()(const Event& event) const { return event.time(); }
  };

  const Trace& trace_;
  Sorter<Event, ByTime> late_;  // The few that do not come in the order of their calls' ids.
};

inline void for_each_event(const Trace& trace, const std::function<void(const Event&)>& visit) {
  OrderedEvents(trace).for_each(visit);
}

}  // namespace memtoll
