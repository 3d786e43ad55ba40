#include "analyzer/pipeline/analyze/costs.hpp"

#include <algorithm>
#include <bit>
#include <deque>
#include <map>
#include <queue>
#include <span>
#include <utility>
#include <vector>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/model/timeline/timeline.hpp"

namespace memtoll {
namespace {

using light::times;

// The length of the union of intervals. They may arrive out of order, but each must be added at a time `now` that is no
// later than its start.
class IntervalUnion {
 public:
  void add(Ns now, Interval span) {
    while (waiting_ > 0 && (earliest().first <= now || waiting_ > kMaxNodeOffset)) take();
    if (span.end <= span.start) return;
    if (span.start <= now) return cover({span.start, span.end});
    const bool in_order = queue_.empty() || queue_.back().first <= span.start;
    in_order ? queue_.push_back({span.start, span.end}) : others_.push({span.start, span.end});
    ++waiting_;
  }

  Ns finish() {
    while (waiting_ > 0) take();
    return covered_;
  }

 private:
  using Span = std::pair<Ns, Ns>;

  bool queue_leads() const { return others_.empty() || (!queue_.empty() && queue_.front() <= others_.top()); }
  const Span& earliest() const { return queue_leads() ? queue_.front() : others_.top(); }

  void take() {
    cover(earliest());
    queue_leads() ? queue_.pop_front() : others_.pop();
    --waiting_;
  }

  void cover(Span span) {
    accumulate(covered_, overlap({span.first, span.second}, {until_, span.second}));
    until_ = std::max(until_, span.second);
  }

  std::deque<Span> queue_;  // One stream's work comes in order, and needs no heap.
  std::priority_queue<Span, std::vector<Span>, std::greater<>> others_;
  std::size_t waiting_ = 0;  // The number of spans in `queue_` and `others_`.
  Ns until_ = -kLongest;
  Ns covered_ = 0;
};

// By GroupId. Each is 1 unless the recording is a light one.
std::vector<light::Scale> scales_of_groups(const Timeline& timeline) {
  std::vector<light::Scale> scales(timeline.groups.size());
  for (GroupId id = 0; timeline.whole_run && id < scales.size(); ++id) scales[id] = light::scale_of(timeline, id);
  return scales;
}

void add_calls(const Trace& trace, const Timeline& timeline, std::span<const light::Scale> scales, Costs& costs) {
  for (GroupId id = 0; id < timeline.groups.size(); ++id) {
    const Group& group = timeline.groups[id];
    if (group.api == 0 || group.sums.calls == 0) continue;
    accumulate(costs.blocked, times(blocked_in(timeline, group), scales[id].bytes));
    ApiCost& api = costs.apis[trace.name(group.api)];
    if (!timeline.whole_run || !is_counted(group.traits.role)) api.calls += times(group.sums.calls, scales[id].calls);
    // A wait that follows a copy measures the GPU's time, not the latency of the call.
    if (group.follows == kNoGroup) accumulate(api.own, times(std::max<Ns>(group.sums.own, 0), scales[id].bytes));
  }
  costs.most_blocked = costs.blocked;
}

// Calls that no window shows have only their whole time, which is their own unless they wait for the GPU.
void add_counted_calls(const Trace& trace, const light::WholeRun& run, Costs& costs) {
  for (const light::CountedCalls& calls : run.calls) {
    ApiCost& api = costs.apis[trace.name(calls.api)];
    api.calls += calls.calls;
    if (calls.is_rare && !is_wait(calls.role) && !calls.small) accumulate(api.own, calls.held);
  }
}

}  // namespace

Ns blocked_in(const Timeline& timeline, const Group& group) {
  if (group.api == 0 || group.sums.calls == 0) return 0;
  const Ns own = std::max<Ns>(group.sums.own, 0);
  // A wait that follows a copy may also wait for later kernels, so count no more than the copy's GPU time.
  if (group.follows != kNoGroup) return std::min(own, timeline.groups[group.follows].sums.gpu);
  return group.traits.role == ApiRole::copy ? own : 0;
}

void measure_costs(const Trace& trace, const Timeline& timeline, Report& report) {
  Costs& costs = report.costs;
  const std::vector<light::Scale> scales = scales_of_groups(timeline);
  add_calls(trace, timeline, scales, costs);
  if (timeline.whole_run) add_counted_calls(trace, *timeline.whole_run, costs);
  costs.pageable_bytes = pageable_bytes(timeline.whole_run ? timeline.whole_run->totals : timeline.totals);

  std::map<std::pair<CopyKind, double>, CopyCost> copies;  // By kind and scale.
  IntervalUnion kernels, collective, busy;
  bool started = false;  // Calls before the first GPU operation are skipped, since CUDA's start-up time is random.
  timeline.nodes.for_each([&](const TimelineNode& node) {
    const Group& group = timeline.groups[node.group];
    started = started || node.has_op();
    if (!started) return;
    if (node.has_call && !is_wait(group.traits.role)) busy.add(node.start, {node.start + node.waited, node.end});
    if (!node.has_op()) return;
    const Interval op{node.op_start, node.op_end};
    if (group.collective) return collective.add(node.start, op);
    busy.add(node.start, op);
    if (group.kind == OpKind::kernel || group.kind == OpKind::graph) kernels.add(node.start, op);
    if (!group.is_copy()) return;
    CopyCost& cost =
        copies[{{group.direction, group.host_memory, std::bit_floor(node.bytes)}, scales[node.group].calls}];
    ++cost.copies;
    cost.bytes += node.bytes;
    accumulate(cost.gpu, node.op_duration());
  });
  for (const auto& [key, seen] : copies) {
    const auto& [kind, scale] = key;
    CopyCost& cost = costs.copies[kind];
    cost.copies += times(seen.copies, scale);
    cost.bytes += times(seen.bytes, scale);
    accumulate(cost.gpu, times(seen.gpu, scale));
  }
  report.processes.edit([&](ProcessSummary& process) {
    process.blocked = costs.blocked;
    process.kernels = kernels.finish();
    process.collective = collective.finish();
    process.busy = busy.finish();
  });
}

}  // namespace memtoll
