#include "analyzer/model/timeline.hpp"

#include <map>
#include <optional>
#include <utility>

#include "analyzer/model/grouper.hpp"
#include "analyzer/model/linker.hpp"
#include "analyzer/model/occupancy.hpp"
#include "analyzer/model/rates.hpp"
#include "analyzer/model/threads.hpp"
#include "analyzer/support/arithmetic.hpp"
#include "analyzer/support/stage.hpp"
#include "analyzer/trace/events.hpp"
#include "memtoll/facts.hpp"

namespace memtoll {
namespace {

// No operation starts before its call, and no copy into pageable memory outlasts it. One that seems to by more than
// this has a clock that cannot be trusted. So has one that ends well after the recorder was last seen.
constexpr Ns kWorstSkew = kMillisecond;
constexpr Ns kLongestUnseen = kSecond;

constexpr std::uint64_t kPollsInAWait = 4;

// Looks up paging records, which are sorted by call, for calls that come in nearly that order.
class PagingIndex {
 public:
  explicit PagingIndex(const Trace& trace) : next_(trace.paging) {}

  std::optional<HostPaging> take(CallId call) {
    for (; !next_.done() && next_.peek().call <= call; next_.advance())
      passed_.emplace(next_.peek().call, next_.peek());
    const auto found = passed_.extract(call);
    return found ? std::optional(found.mapped()) : std::nullopt;
  }

 private:
  decltype(Trace::paging)::Cursor next_;
  std::map<CallId, HostPaging> passed_;
};

void count_op(Totals& totals, const Shape& shape, std::uint64_t bytes) {
  if (shape.kind == OpKind::kernel) ++totals.kernels;
  if (shape.kind == OpKind::memset) ++totals.memsets;
  if (shape.kind != OpKind::copy) return;
  for (CopyTotal* total : {&totals.all, &totals.by_direction[static_cast<std::size_t>(shape.direction)],
                           &totals.by_memory_kind[{shape.src, shape.dst}]}) {
    ++total->copies;
    total->bytes += bytes;
  }
  if (shape.src == MemoryKind::pageable || shape.dst == MemoryKind::pageable) ++totals.pageable_copies;
}

Step step_of(const Event& event, bool with_op) {
  Step step{.start = event.time(),
            .end = event.opens_call() ? event.call.end : event.time(),
            .address = event.call.address,
            .bytes = event.has_op() ? event.op.bytes : event.call.amount,
            .range = event.range,
            .has_call = event.opens_call(),
            .continues = event.continues};
  step.op_start = with_op ? event.op.start : step.start;
  step.op_end = with_op ? event.op.end : step.start;
  step.shape = with_op ? event.op.shape : 0;
  return step;
}

class Builder {
 public:
  Builder(const Trace& trace, Timeline& timeline)
      : trace_(trace), timeline_(timeline), grouper_(trace, timeline), paging_(trace), traits_(trace.name_count()) {}

  void add(const Event& event) {
    const bool with_op = event.has_op() && has_usable_times(event);
    if (!event.background()) count(event, with_op);
    const ApiTraits api = traits_of(event.call.api);
    // A thread that only asks now and then, such as a watchdog, neither waits nor sets the program's pace.
    if (!with_op && (!event.opens_call() || (is_poll(api.role) && event.call.amount < kPollsInAWait))) return;

    Step step = step_of(event, with_op);
    if (step.has_call) threads_.enter(step, event.call.thread);
    linker_.link(step, event.call, api, with_op ? &trace_.shape(step.shape) : nullptr);
    const auto paging = step.has_call && api.role == ApiRole::copy ? paging_.take(event.call.id) : std::nullopt;
    grouper_.place(step, event, api, paging ? &*paging : nullptr);
    if (with_op) occupancy_.add(step, timeline_.groups[step.group]);

    timeline_.longest_link = std::max({timeline_.longest_link, step.after_stream, step.after_engine, step.after_other});
    storing_.push(step);
    if (event.background()) return;
    const Interval span{step.start, std::max(step.end, step.op_end)};
    timeline_.active = std::exchange(any_active_, true) ? hull(timeline_.active, span) : span;
  }

  void finish() {
    storing_.finish();
    grouper_.finish();
    occupancy_.finish(timeline_);
  }

 private:
  bool has_usable_times(const Event& event) {
    if (!event.op.timed || event.op.end - kLongestUnseen > last_seen_) return false;
    if (!event.has_call()) return true;
    const Shape& shape = trace_.shape(event.op.shape);
    const bool blocks = shape.direction == Direction::dtoh && shape.dst == MemoryKind::pageable &&
                        traits_of(event.call.api).role == ApiRole::copy;
    return event.op.start >= event.call.start - kWorstSkew && (!blocks || event.op.end <= event.call.end + kWorstSkew);
  }

  void count(const Event& event, bool with_op) {
    if (event.opens_call()) ++timeline_.totals.calls;
    if (!event.has_op()) return;
    count_op(timeline_.totals, trace_.shape(event.op.shape), event.op.bytes);
    if (event.op.timed && !with_op) ++timeline_.skewed_ops;
  }

  ApiTraits traits_of(NameId api) {
    std::optional<ApiTraits>& traits = traits_[api];
    if (!traits) traits = api_traits(trace_.name(api));
    return *traits;
  }

  const Trace& trace_;
  Timeline& timeline_;
  Ns last_seen_ = trace_.facts.number(fact::last_seen_ns).value_or(kLongest);
  Threads threads_;
  Linker linker_;
  Grouper grouper_;
  Occupancy occupancy_;
  PagingIndex paging_;
  std::vector<std::optional<ApiTraits>> traits_;
  bool any_active_ = false;
  Stage<Step> storing_{[this](std::span<const Step> steps) { timeline_.steps.append(steps); }};
};

}  // namespace

Ns Timeline::recorded_length(Interval span) const {
  Ns recorded = 0;
  for (const Interval& window : windows) accumulate(recorded, overlap(window, span));
  return windows.empty() ? length(span) : std::min(recorded, length(span));
}

Timeline build_timeline(const Trace& trace) {
  Timeline timeline;
  if (trace.windows.size() > 1) timeline.windows = trace.windows;
  Builder builder(trace, timeline);
  Stage<Event> building([&](std::span<const Event> events) {
    for (const Event& event : events) builder.add(event);
  });
  for_each_event(trace, [&](const Event& event) { building.push(event); });
  building.finish();
  builder.finish();
  timeline.best_rates = best_rates(timeline.groups);
  return timeline;
}

}  // namespace memtoll
