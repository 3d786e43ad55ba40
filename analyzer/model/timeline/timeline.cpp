#include "analyzer/model/timeline/timeline.hpp"

#include <map>
#include <optional>
#include <utility>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/pipeline_stage.hpp"
#include "analyzer/base/windows.hpp"
#include "analyzer/model/host/gaps.hpp"
#include "analyzer/model/host/helper_copies.hpp"
#include "analyzer/model/steps/phases.hpp"
#include "analyzer/model/timeline/dependencies.hpp"
#include "analyzer/model/timeline/grouper.hpp"
#include "analyzer/model/timeline/occupancy.hpp"
#include "analyzer/model/timeline/rates.hpp"
#include "analyzer/model/timeline/threads.hpp"
#include "analyzer/model/timeline/untimed_work.hpp"
#include "analyzer/trace/api_traits_cache.hpp"
#include "analyzer/trace/events.hpp"

namespace memtoll {

template class Spool<TimelineNode>;

namespace {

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
  if (shape.kind == OpKind::copy) count_copies(totals, shape.direction, shape.src, shape.dst, {1, bytes});
}

TimelineNode node_of(const Event& event, bool with_op) {
  TimelineNode node{.start = event.time(),
                    .end = event.opens_call() ? event.call.end : event.time(),
                    .address = event.call.address,
                    .bytes = event.has_op() ? event.op.bytes : event.call.amount,
                    .range = event.range,
                    .has_call = event.opens_call(),
                    .continues = event.continues,
                    .queues_untimed = event.has_op() && !with_op};
  node.op_start = with_op ? event.op.start : node.start;
  node.op_end = with_op ? event.op.end : node.start;
  node.shape = with_op ? event.op.shape : 0;
  return node;
}

// A batch call records the address of its first copy, so the address is right only for a batch of one. An operation
// that stands for several copies has an unknown memory kind.
bool is_one_piece(const Event& event, const Shape& shape) {
  return event.op.bytes == event.call.amount && shape.src != MemoryKind::unknown && shape.dst != MemoryKind::unknown;
}

class Builder {
 public:
  Builder(const Trace& trace, Timeline& timeline, Locator& locator)
      : trace_(trace),
        timeline_(timeline),
        dependencies_(trace),
        grouper_(trace, timeline, locator),
        paging_(trace),
        traits_(trace) {}

  void add(const Event& event, const Handover& handover) {
    const bool with_op = event.has_op() && event.op.has_usable_times();
    if (!event.background()) count(event);
    const Shape* shape = event.has_op() ? &trace_.shape(event.op.shape) : nullptr;
    const ApiTraits api = handover.traits(traits_.of(event.call.api), shape);
    if (event.continues && !with_op) return untimed_.add_to_last_call(event.call, *shape);
    // A thread that polls only now and then, such as a watchdog, is not waiting and does not limit the program's speed.
    if (!with_op && (!event.has_call() || (is_poll(api.role) && event.call.amount < kPollsInAWait))) return;

    TimelineNode node = node_of(event, with_op);
    if (node.has_call)
      threads_.enter(node, event.call.thread, api.role == ApiRole::launch || api.role == ApiRole::graph_launch);
    if (api.batch && with_op && !is_one_piece(event, *shape)) node.address = 0;
    dependencies_.link(node, event.call, api, shape);
    untimed_.mark(node, event.call, api, shape);
    const auto paging = node.has_call && api.role == ApiRole::copy ? paging_.take(event.call.id) : std::nullopt;
    grouper_.place(node, event, api, paging ? &*paging : nullptr, handover.location);
    host_.explain(node, event.call);
    if (with_op) occupancy_.add(node, timeline_.groups[node.group]);
    if (node.blocking != BlockKind::none && !event.background()) occupancy_.add_wait(node);

    timeline_.longest_link = std::max({timeline_.longest_link, node.after_stream, node.after_engine, node.after_other});
    if (with_op && timeline_.groups[node.group].collective && timeline_.collectives.size() < kMostCollectives)
      timeline_.collectives.push_back({stored_, shape->name, {node.op_start, node.op_end}});
    ++stored_;
    storing_.push(node);
    if (event.background()) return;
    const Interval span{node.start, std::max(node.end, node.op_end)};
    timeline_.active = std::exchange(any_active_, true) ? hull(timeline_.active, span) : span;
    timeline_.issued = {timeline_.active.start, node.start + 1};
  }

  void finish() {
    storing_.finish();
    grouper_.finish();
    host_.finish();
    untimed_.finish(timeline_.active.end);
    occupancy_.finish(timeline_);
  }

 private:
  void count(const Event& event) {
    if (event.opens_call()) ++timeline_.totals.calls;
    if (event.has_op()) count_op(timeline_.totals, trace_.shape(event.op.shape), event.op.bytes);
  }

  const Trace& trace_;
  Timeline& timeline_;
  Threads threads_;
  DependencyBuilder dependencies_;
  Grouper grouper_;
  HostGaps host_{trace_, timeline_, threads_};
  Occupancy occupancy_;
  UntimedWork untimed_{occupancy_};
  PagingIndex paging_;
  ApiTraitsCache traits_;
  std::uint64_t stored_ = 0;
  bool any_active_ = false;
  PipelineStage<TimelineNode> storing_{[this](std::span<const TimelineNode> nodes) { timeline_.nodes.append(nodes); }};
};

}  // namespace

const Loop* Timeline::loop() const {
  const Loop* main = phases.main_loop();
  return main != nullptr && overlap(main->issued, issued) > 0 ? main : nullptr;
}

Ns Timeline::recorded_length(Interval span) const { return length_within(windows, span); }

Ns Timeline::timed_length(Interval span) const {
  const Ns recorded = recorded_length(span);
  return recorded - std::min(recorded, std::max<Ns>(0, gpu_maybe_busy.within(span) - gpu_busy.within(span)));
}

BusyShare Timeline::busy_share(Interval span) const {
  // The span of a loop's waits begins in the middle of the first step. Extend it back over that step's GPU work, but by
  // a tenth at most, so that a long run of work before the loop stays out.
  span.start = std::max(gpu_busy.covered_since(span.start), span.start - length(span) / 10);
  const Ns recorded = recorded_length(span);
  const Ns busy = gpu_busy.within(span);
  const Ns unknown = recorded - timed_length(span);
  return {std::min(1.0, share(busy, recorded)), std::min(1.0, share(busy + unknown, recorded))};
}

Timeline build_timeline(const Trace& trace) {
  Timeline timeline;
  timeline.recorder = recorder_cost(trace);
  if (trace.windows.size() > 1) timeline.windows = trace.windows;
  const OrderedEvents events(trace);
  Locator locator(trace, timeline.locations);
  timeline.phases = trace.phases ? *trace.phases : find_phases(events, locator);
  Builder builder(trace, timeline, locator);
  HelperCopies helpers(events, timeline, [&](const Event& event, const Handover& how) { builder.add(event, how); });
  PipelineStage<Event> building([&](std::span<const Event> batch) {
    for (const Event& event : batch) helpers.add(event);
  });
  events.for_each([&](const Event& event) { building.push(event); });
  building.finish();
  helpers.finish();
  builder.finish();
  timeline.best_rates = best_rates(timeline.groups);
  if (trace.light && trace.light->has_counts) timeline.whole_run = light::whole_run_of(events, timeline, locator);
  return timeline;
}

}  // namespace memtoll
