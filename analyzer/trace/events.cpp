#include "analyzer/trace/events.hpp"

#include <algorithm>
#include <unordered_map>
#include <vector>

namespace memtoll {
namespace {

// Finds the innermost NVTX range of a thread at a given time. The times must not decrease.
class OpenRanges {
 public:
  explicit OpenRanges(const Trace& trace) : next_(trace.ranges), any_(!trace.ranges.empty()) {}

  NameId at(Ns time, std::uint32_t thread) {
    if (!any_) return 0;
    for (; !next_.done() && next_.peek().start <= time; next_.advance()) open(next_.peek());
    const NameId own = innermost(by_thread_[thread], time);
    // A framework's worker threads, such as PyTorch's for the backward pass, work for a range that another thread
    // opened.
    return own != 0 ? own : innermost(anywhere_, time);
  }

 private:
  void open(const Range& range) {
    if (range.kind == RangeKind::mark) return;
    for (std::vector<Range>* stack : {&by_thread_[range.thread], &anywhere_}) {
      innermost(*stack, range.start);
      stack->push_back(range);
    }
  }

  static NameId innermost(std::vector<Range>& stack, Ns time) {
    while (!stack.empty() && stack.back().end <= time) stack.pop_back();
    return stack.empty() ? 0 : stack.back().name;
  }

  decltype(Trace::ranges)::Cursor next_;
  bool any_;
  std::unordered_map<std::uint32_t, std::vector<Range>> by_thread_;
  std::vector<Range> anywhere_;
};

// Call ids grow with time, except for calls that several threads entered at the same moment. Only those calls, and
// operations without a call, are out of order and need sorting.
enum class Which : std::uint8_t { out_of_order, in_order };

// Gives the events in the order of their calls' ids.
template <Which kWhich, class Take>
void join(const Trace& trace, Take take) {
  constexpr bool kOutOfOrder = kWhich == Which::out_of_order;
  decltype(Trace::ops)::Cursor ops(trace.ops);
  const auto pass_orphan = [&] {
    if (kOutOfOrder) take({.op = ops.peek()});
    ops.advance();
  };
  std::vector<GpuOp> own;
  Ns latest = -kMaxTime;
  trace.calls.for_each([&](const Call& call) {
    while (!ops.done() && ops.peek().call < call.id) pass_orphan();
    const bool wanted = (call.start < latest) == kOutOfOrder;
    latest = std::max(latest, call.start);
    own.clear();
    for (; !ops.done() && ops.peek().call == call.id; ops.advance()) {
      if (wanted) own.push_back(ops.peek());
    }
    if (!wanted) return;
    if (own.empty()) take({.call = call});
    if (own.size() > 1) {
      std::stable_sort(own.begin(), own.end(), [](const GpuOp& a, const GpuOp& b) { return a.start < b.start; });
    }
    for (const GpuOp& op : own) take({.call = call, .op = op, .continues = &op != own.data()});
  });
  while (!ops.done()) pass_orphan();
}

}  // namespace

OrderedEvents::OrderedEvents(const Trace& trace) : trace_(trace) {
  join<Which::out_of_order>(trace, [&](const Event& event) { late_.push(event); });
  late_.seal();
}

void OrderedEvents::for_each(const std::function<void(const Event&)>& visit) const {
  OpenRanges ranges(trace_);
  const auto emit = [&](const Event& event) {
    const NameId range = event.has_call() ? ranges.at(event.call.start, event.call.thread) : 0;
    range == 0 ? visit(event) : visit({event.call, event.op, range, event.continues});
  };
  decltype(late_)::Cursor next(late_);
  join<Which::in_order>(trace_, [&](const Event& event) {
    for (; !next.done() && next.peek().time() < event.time(); next.advance()) emit(next.peek());
    emit(event);
  });
  for (; !next.done(); next.advance()) emit(next.peek());
}

}  // namespace memtoll
