#include "analyzer/trace/gpu_times.hpp"

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/trace/api_traits_cache.hpp"
#include "memtoll/facts.hpp"
#include "memtoll/losses.hpp"

namespace memtoll {
namespace {

// GPU times are converted to the host's clock. A contradiction smaller than this is put down to that conversion.
constexpr Ns kWorstSkew = kMillisecond;
// Well within this time, the agent records that the process is alive, and an idle GPU starts queued work.
constexpr Ns kLongestUnseen = kSecond;
// In another tool's capture, an operation may outlast the last host event by this time or by the capture's length.
constexpr Ns kLongestOverhang = 10 * kSecond;
// In a capture without calls, this is the only limit that can be checked.
constexpr Ns kLongestOperation = kSecond * 3600 * 24;
// Some formats round to microseconds, so a copy or memset up to this size can truly have the duration 0.
constexpr std::uint64_t kInstantBytes = 1 << 20;
// In such a format, a kernel can also have the duration 0 if its shortest other run takes no longer than this.
constexpr Ns kBriefKernel = 5 * kMicrosecond;
// The driver queues far fewer operations in one stream. Only a damaged capture reaches this bound on memory.
constexpr std::size_t kDeepestQueue = 1 << 16;

// An operation's place in Trace::ops.
using OpIndex = std::uint64_t;
using OpIndexes = Sorter<OpIndex, std::identity>;

bool runs_code(const Shape& shape) { return shape.kind == OpKind::kernel || shape.kind == OpKind::graph; }

// Finds the operations whose times contradict their call, their stream, a wait, or the ends of the capture.
class Checker {
 public:
  explicit Checker(const Trace& trace) : trace_(trace), traits_(trace), shortest_(trace.shape_count()) {
    for (ShapeId id = 0; id < trace.shape_count(); ++id) {
      const Shape& shape = trace.shape(id);
      queue_of_shape_.push_back(&queues_[{shape.stream, shape.device, shape.context}]);
      if (id > 0 && (shape.device != trace.shape(1).device || shape.context != trace.shape(1).context))
        one_context_ = false;
    }
    if (trace.format == Format::memtoll) last_seen_ = trace.facts.number(fact::last_seen_ns);
  }

  OpIndexes find() {
    decltype(Trace::ops)::Cursor ops(trace_.ops);
    trace_.calls.for_each([&](const Call& call) {
      host_ = host_ ? hull(*host_, {call.start, call.end}) : Interval{call.start, call.end};
      for (; !ops.done() && ops.peek().call <= call.id; ops.advance())
        check(ops.peek(), ops.peek().call == call.id ? &call : nullptr);
      check_wait(call);
    });
    for (; !ops.done(); ops.advance()) check(ops.peek(), nullptr);
    check_instant_kernels();
    check_ends_of_capture();
    bad_.seal();
    return std::move(bad_);
  }

 private:
  // An operation that may not have ended yet. A queue holds those of one stream, in the order of their calls.
  struct Queued {
    OpIndex index;
    Ns call_end;
    Ns end;
  };
  using Queue = std::deque<Queued>;
  struct InstantKernel {
    OpIndex index;
    ShapeId shape;
  };
  // An operation that may lie outside the time in which the host was seen.
  struct Outlier {
    OpIndex index;
    Ns start;
    Ns end;
    bool has_call;
  };

  void check(const GpuOp& op, const Call* call) {
    const OpIndex index = next_index_++;
    if (!op.timed) return;
    const Shape& shape = trace_.shape(op.shape);
    if (is_impossible(op, shape) || (call != nullptr && contradicts(op, shape, *call))) return bad_.push(index);
    if (runs_code(shape)) note_kernel(op, index);
    if (call == nullptr || op.end > host_.value_or(Interval{}).end + kLongestUnseen)
      outliers_.push({index, op.start, op.end, call != nullptr});
    // The branches of a graph, and the pieces of a batch, run side by side under one stream's id.
    if (call == nullptr || shape.stream == 0 || shape.graph != 0) return;
    const ApiTraits api = traits_.of(call->api);
    if (api.role == ApiRole::graph_launch || api.batch) return;
    Queue& queue = *queue_of_shape_[op.shape];
    if (queue.empty() && used_queues_.size() < kDeepestQueue) used_queues_.push_back(&queue);
    expect_ended(queue, *call, op.end);
    while (!queue.empty() && (queue.front().end < call->start || queue.size() >= kDeepestQueue)) queue.pop_front();
    queue.push_back({index, call->end, op.end});
  }

  bool is_impossible(const GpuOp& op, const Shape& shape) const {
    if (op.start == op.end && !runs_code(shape) && op.bytes > kInstantBytes) return true;
    return last_seen_ && op.end - kLongestUnseen > *last_seen_;
  }

  void note_kernel(const GpuOp& op, OpIndex index) {
    const Ns duration = op.end - op.start;
    if (duration == 0) return instant_kernels_.push({index, op.shape});
    Ns& shortest = shortest_[op.shape];
    shortest = shortest == 0 ? duration : std::min(shortest, duration);
    rounded_ = rounded_ && duration % kMicrosecond == 0;
  }

  // A kernel with the duration 0 is an error, except in old PyTorch traces, which round down to microseconds. Those are
  // recognised by having only whole microseconds, and kernels that take exactly one.
  void check_instant_kernels() {
    instant_kernels_.seal();
    const bool has_brief_kernels = rounded_ && std::ranges::count(shortest_, kMicrosecond) > 0;
    instant_kernels_.for_each([&](const InstantKernel& kernel) {
      if (!has_brief_kernels || shortest_[kernel.shape] > kBriefKernel) bad_.push(kernel.index);
    });
  }

  // No operation starts before its call, and no download that blocks outlasts it.
  bool contradicts(const GpuOp& op, const Shape& shape, const Call& call) {
    if (op.start < call.start - kWorstSkew) return true;
    if (shape.direction != Direction::dtoh || op.end <= call.end + kWorstSkew) return false;
    const ApiTraits api = traits_.of(call.api);
    return api.role == ApiRole::copy && !api.batch &&
           (shape.dst == MemoryKind::pageable || (!api.async && shape.dst == MemoryKind::pinned));
  }

  // What was queued before `call` began must have ended by `time`.
  void expect_ended(Queue& queue, const Call& call, Ns time) {
    for (; !queue.empty() && queue.back().end > time + kWorstSkew && queue.back().call_end <= call.start;
         queue.pop_back()) {
      bad_.push(queue.back().index);
    }
  }

  void check_wait(const Call& call) {
    if (call.result != 0) return;
    const ApiRole role = traits_.of(call.api).role;
    if (role == ApiRole::stream_wait && call.stream != 0) {
      auto named = queues_.lower_bound({call.stream, 0, 0});
      if (one_context_ && named != queues_.end() && std::get<0>(named->first) == call.stream)
        expect_ended(named->second, call, call.end);
    }
    // A capture does not say which context a wait is for. Only a DeviceSynchronize call is sure to wait for more than
    // one green context.
    if (role != ApiRole::device_wait || !one_context_ || !trace_.name(call.api).ends_with("DeviceSynchronize")) return;
    for (Queue* queue : std::exchange(used_queues_, {})) {
      expect_ended(*queue, call, call.end);
      queue->clear();
    }
  }

  // Queued work can continue after the host's last call, but only without long gaps between the operations.
  void check_ends_of_capture() {
    outliers_.seal();
    Interval seen = host_.value_or(Interval{-kMaxTime, kMaxTime});
    if (last_seen_) seen = hull(seen, {0, *last_seen_});
    const Ns overhang = std::max(kLongestOverhang, length(seen));
    outliers_.for_each([&](const Outlier& op) {
      const bool early = op.start < seen.start - overhang;
      const bool late = op.start > seen.end + (op.has_call ? 2 * kLongestUnseen : overhang);
      const bool endless =
          host_ ? op.end > std::max(op.start, seen.end) + overhang : op.end - op.start > kLongestOperation;
      if (early || late || endless) return bad_.push(op.index);
      seen.end = std::max(seen.end, op.end);
    });
  }

  const Trace& trace_;
  ApiTraitsCache traits_;
  std::vector<Ns> shortest_;  // By shape: the shortest duration above 0 of its kernels, or 0.
  bool rounded_ = true;       // All kernels take whole microseconds.
  Sorter<InstantKernel, By<&InstantKernel::index>> instant_kernels_;
  std::map<std::tuple<std::uint32_t, std::int32_t, std::uint32_t>, Queue> queues_;  // By stream, GPU and context.
  std::vector<Queue*> queue_of_shape_;
  std::vector<Queue*> used_queues_;  // Since the last wait for the whole GPU.
  bool one_context_ = true;
  std::optional<Ns> last_seen_;   // Set only for memtoll's captures, where it does not depend on GPU times.
  std::optional<Interval> host_;  // From the first call to the end of the latest.
  OpIndex next_index_ = 0;
  Sorter<Outlier, By<&Outlier::start>> outliers_;
  OpIndexes bad_;  // An operation can be here twice.
};

// Readers extend the capture, and its open ranges and windows, to the end of the last event. If that was `false_end`,
// the end of a discarded operation, this shortens them to the last valid event.
void cut_back(Trace& trace, Ns false_end) {
  Ns end = -kMaxTime;
  const auto note = [&](Ns time) { end = time == false_end ? end : std::max(end, time); };
  const Ns last_seen = trace.facts.number(fact::last_seen_ns).value_or(0);
  note(last_seen);
  trace.calls.for_each([&](const Call& call) { end = std::max(end, call.end); });
  trace.ops.for_each([&](const GpuOp& op) { end = op.trusted ? std::max(end, op.end) : end; });
  trace.um.for_each([&](const UmEvent& event) { note(event.end); });
  trace.ranges.for_each([&](const Range& range) { note(range.end == false_end ? range.start : range.end); });
  if (end >= false_end) return;

  if (last_seen == false_end) trace.facts.set(fact::last_seen_ns, end);
  for (Interval& window : trace.windows) {
    if (window.end == false_end) window.end = std::max(window.start, end);
  }
  std::exchange(trace.ranges, {}).for_each([&](Range range) {
    if (range.end == false_end) range.end = std::max(range.start, end);
    trace.ranges.push(range);
  });
  trace.ranges.seal();
}

}  // namespace

void discard_impossible_gpu_times(Trace& trace) {
  const OpIndexes bad = Checker(trace).find();
  if (bad.empty()) return;
  OpIndexes::Cursor next_bad(bad);
  OpIndex index = 0;
  std::uint64_t discarded = 0;
  Ns false_end = -kMaxTime;
  std::exchange(trace.ops, {}).for_each([&](GpuOp op) {
    for (; !next_bad.done() && next_bad.peek() == index; next_bad.advance()) {
      if (!std::exchange(op.trusted, false)) continue;
      false_end = std::max(false_end, op.end);
      ++discarded;
      // A GPU clock that is only offset leaves the durations right.
      op.timed = op.end - op.start <= kLongestOverhang;
      if (!op.timed) op.start = op.end = 0;
    }
    trace.ops.push(op);
    ++index;
  });
  trace.ops.seal();
  trace.lose(loss::bad_gpu_times, discarded);
  cut_back(trace, false_end);
}

}  // namespace memtoll
