#include "analyzer/trace/filter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "analyzer/base/text.hpp"
#include "memtoll/facts.hpp"

namespace memtoll {
namespace {

// Sorted and disjoint. Each span includes its start but not its end.
using Spans = std::vector<Interval>;

void extend(Spans& spans, Interval next) {
  if (next.start >= next.end) return;
  if (spans.empty() || next.start > spans.back().end) spans.push_back(next);
  spans.back().end = std::max(spans.back().end, next.end);
}

Spans intersect(const Spans& a, const Spans& b) {
  Spans both;
  for (auto x = a.begin(), y = b.begin(); x != a.end() && y != b.end(); x->end < y->end ? ++x : ++y) {
    extend(both, {std::max(x->start, y->start), std::min(x->end, y->end)});
  }
  return both;
}

bool touches(const Spans& spans, Ns start, Ns last) {
  const auto next = std::ranges::upper_bound(spans, start, {}, &Interval::end);
  return next != spans.end() && next->start <= last;
}

// fnmatch() will not do, because range names often hold brackets, which must match literally.
bool matches(std::string_view name, std::string_view pattern) {
  std::size_t star = pattern.find('*');
  if (star == std::string_view::npos) return name == pattern;
  if (!name.starts_with(pattern.substr(0, star))) return false;
  for (name.remove_prefix(star);;) {
    pattern.remove_prefix(star + 1);
    star = pattern.find('*');
    if (star == std::string_view::npos) return name.ends_with(pattern);
    const std::size_t at = name.find(pattern.substr(0, star));
    if (at == std::string_view::npos) return false;
    name.remove_prefix(at + star);
  }
}

Spans spans_of_ranges(const Trace& trace, const std::vector<std::string>& patterns) {
  Spans spans;
  trace.ranges.for_each([&](const Range& range) {
    const auto named = [&](const std::string& pattern) { return matches(trace.name(range.name), pattern); };
    if (std::ranges::any_of(patterns, named)) extend(spans, {range.start, range.end});
  });
  return spans;
}

Interval span_of(Phase phase, const Loop& loop) {
  if (phase == Phase::loop) return loop.issued;
  return phase == Phase::start_up ? Interval{-kMaxTime, loop.issued.start} : Interval{loop.issued.end, kMaxTime + 1};
}

bool listed(const std::vector<std::int64_t>& list, std::int64_t value) {
  return list.empty() || std::ranges::find(list, value) != list.end();
}

template <class Records, class Keep>
void keep_if(Records& records, const Keep& keep) {
  std::exchange(records, {}).for_each([&](const auto& record) {
    if (keep(record)) records.push(record);
  });
}

class Cut {
 public:
  Cut(const Filter& filter, Trace& trace, Spans spans) : filter_(filter), trace_(trace), spans_(std::move(spans)) {}

  void run() {
    cut_calls();
    cut_um();
    if (trace_.light) cut_counts(*trace_.light);
    keep_if(trace_.ranges,
            [&](const Range& range) { return touches(spans_, range.start, std::max(range.start, range.end - 1)); });
    // What was allocated or advised earlier still explains the events that are kept.
    const auto in_time = [&](const auto& record) { return !spans_.empty() && record.time < spans_.back().end; };
    keep_if(trace_.allocations, in_time);
    keep_if(trace_.hints, in_time);
    trace_.seal();
  }

  bool any_on_device() const { return any_on_device_; }
  bool any_kept() const { return any_kept_; }

 private:
  bool during(Ns time) const { return touches(spans_, time, time); }

  bool on_device(std::int32_t device) {
    const bool wanted = device != kCpu && listed(filter_.devices, device);
    any_on_device_ |= wanted;
    return wanted;
  }

  bool in_background(Ns time) const {
    return filter_.keep_background && !spans_.empty() && spans_.front().start <= time && time < spans_.back().end;
  }

  bool take(GpuOp op, bool in_time, Ns time) {
    const Shape& shape = trace_.shape(op.shape);
    const bool peer =
        shape.direction == Direction::ptop && (on_device(shape.src_device) || on_device(shape.dst_device));
    op.background = !(on_device(shape.device) || peer) || !in_time;
    if (!op.background || in_background(time)) trace_.ops.push(op);
    if (op.background) return false;
    any_kept_ = true;
    if (op.has_usable_times() && (!filter_.ranges.empty() || filter_.phase)) gpu_work_.push({op.start, op.end});
    return true;
  }

  void cut_calls() {
    const auto ops = std::exchange(trace_.ops, {});
    const auto paging = std::exchange(trace_.paging, {});
    decltype(ops)::Cursor op(ops);
    decltype(paging)::Cursor paged(paging);
    const bool any_time = !filter_.from && !filter_.to && !filter_.phase && filter_.ranges.empty() && !spans_.empty();
    const auto take_orphan = [&](const GpuOp& orphan) {
      take(orphan, any_time || (orphan.has_usable_times() && during(orphan.start)), orphan.start);
    };
    std::exchange(trace_.calls, {}).for_each([&](Call call) {
      for (; !op.done() && op.peek().call < call.id; op.advance()) take_orphan(op.peek());
      const bool in_time = during(call.start);
      bool keep = in_time && (op.done() || op.peek().call != call.id);
      for (; !op.done() && op.peek().call == call.id; op.advance()) keep |= take(op.peek(), in_time, call.start);
      for (; !paged.done() && paged.peek().call <= call.id; paged.advance()) {
        if (keep && paged.peek().call == call.id) trace_.paging.push(paged.peek());
      }
      any_kept_ = any_kept_ || keep;
      call.background = !keep;
      if (keep || in_background(call.start)) trace_.calls.push(call);
    });
    for (; !op.done(); op.advance()) take_orphan(op.peek());
  }

  // Between its windows, a light recording knows neither a call's GPU nor its NVTX range.
  void cut_counts(LightRecording& light) {
    light.has_counts = filter_.devices.empty() && filter_.ranges.empty() && !spans_.empty();
    const Interval kept = spans_.empty() ? Interval() : Interval{spans_.front().start, spans_.back().end};
    std::erase_if(light.windows, [&](const Interval& window) { return overlap(window, kept) == 0; });
    std::exchange(light.counts, {}).for_each([&](CallCount count) {
      if (!light.has_counts || !touches(spans_, count.span.start, count.span.end)) return;
      if (const Ns inside = overlap(count.span, kept); inside < length(count.span) && count.calls > 1) {
        const double part = share(inside, length(count.span));
        light.cut_counts = true;
        const std::uint64_t calls = std::llround(part * static_cast<double>(count.calls));
        count.bytes = std::llround(share(calls, count.calls) * static_cast<double>(count.bytes));
        count.duration = to_ns(share(calls, count.calls) * static_cast<double>(count.duration));
        count.longest = std::min(count.longest, count.duration);
        count.calls = calls;
        count.span = {std::max(count.span.start, kept.start), std::min(count.span.end, kept.end)};
      } else if (!during(count.span.start)) {
        return;
      }
      if (count.calls == 0) return;
      any_kept_ = true;
      light.counts.push(count);
    });
  }

  // Pages move while a kernel runs, which may be after the range that launched it has ended.
  void cut_um() {
    gpu_work_.seal();
    decltype(gpu_work_)::Cursor work(gpu_work_);
    Ns busy_until = -kMaxTime;
    keep_if(trace_.um, [&](const UmEvent& event) {
      for (; !work.done() && work.peek().start <= event.start; work.advance())
        busy_until = std::max(busy_until, work.peek().end);
      const bool no_device = event.kind == UmKind::thrashing || (event.src == kCpu && event.dst == kCpu);
      return (no_device || on_device(event.src) || on_device(event.dst)) &&
             (during(event.start) || event.start < busy_until);
    });
  }

  const Filter& filter_;
  Trace& trace_;
  Spans spans_;
  Sorter<Interval, By<&Interval::start>> gpu_work_;
  bool any_on_device_ = false;
  bool any_kept_ = false;
};

// Makes the report's wall time that of the part that was kept.
void narrow_lifetime(Trace& trace, Spans spans) {
  const Ns first = trace.facts.number(fact::process_start_ns).value_or(0);
  const Ns last = std::max(first, trace.facts.number(fact::last_seen_ns).value_or(kMaxTime));
  Spans recorded;
  for (const Interval& window : trace.windows) extend(recorded, window);
  if (trace.light) recorded.clear();  // It counted calls between its windows too.
  trace.windows = intersect(spans, recorded.empty() ? Spans{{first, last}} : recorded);
  if (trace.windows.empty()) trace.windows = {{first, first}};
  if (spans.empty() || spans.front().start > -kMaxTime)
    trace.facts.set(fact::process_start_ns, trace.windows.front().start);
  if (trace.windows.back().end < kMaxTime) trace.facts.set(fact::last_seen_ns, trace.windows.back().end);
}

// The trace that replaces a process if none of its events pass. It says what the capture held, so that the user sees
// that the filter emptied it.
Trace filtered_out(const Trace& whole) {
  std::uint64_t copies = 0, kernels = 0;
  whole.ops.for_each([&](const GpuOp& op) {
    copies += whole.shape(op.shape).kind == OpKind::copy ? 1 : 0;
    kernels += whole.shape(op.shape).kind == OpKind::kernel ? 1 : 0;
  });
  const SourceStatus status{
      std::string(kFilteredOut),
      fmt::format("the capture holds {} and {}", counted(copies, "copy", "copies"), counted(kernels, "kernel"))};
  Trace empty;
  empty.path = whole.path;
  empty.format = whole.format;
  empty.facts = whole.facts;
  empty.devices = whole.devices;
  for (std::size_t source = 0; source < kCountOf<Source>; ++source) empty.source(static_cast<Source>(source)) = status;
  empty.seal();
  return empty;
}

}  // namespace

Filtered apply(const Filter& filter, Trace trace) {
  if (!listed(filter.pids, trace.facts.number(fact::pid).value_or(-1)))
    return {filtered_out(trace), "No process has that id."};
  const bool by_time = filter.from || filter.to || !filter.ranges.empty() || filter.phase;
  // It is unknown whether a process that was not recorded matches the filter. It is kept, so that the report names it.
  const bool unrecorded =
      !trace.source(Source::copies).recorded() && trace.calls.empty() && trace.ops.empty() && trace.um.empty();
  if ((!by_time && filter.devices.empty()) || unrecorded) return {std::move(trace), ""};

  Trace empty = filtered_out(trace);
  Spans spans;
  extend(spans, {filter.from.value_or(-kMaxTime), filter.to.value_or(kMaxTime + 1)});
  if (!filter.ranges.empty()) {
    const Spans named = spans_of_ranges(trace, filter.ranges);
    if (named.empty())
      return {std::move(empty), "No NVTX range has that name. `memtoll stats --report nvtx_sum` lists them."};
    spans = intersect(spans, named);
  }
  if (filter.phase) {
    const Loop* loop = trace.phases ? trace.phases->main_loop() : nullptr;
    if (loop == nullptr) return {std::move(empty), "memtoll found no loop, so the run has no phases."};
    spans = intersect(spans, {span_of(*filter.phase, *loop)});
  }
  Cut cut(filter, trace, spans);
  cut.run();
  if (!filter.devices.empty() && !cut.any_on_device()) return {std::move(empty), "That GPU did no work."};
  if (!cut.any_kept() && trace.um.empty() && trace.ranges.empty()) {
    const Ns last = trace.facts.number(fact::last_seen_ns).value_or(0);
    return {std::move(empty),
            fmt::format("Nothing happened in that time. The capture ends at {}.", format_duration(last))};
  }
  if (filter.phase == Phase::loop && !filter.to && filter.ranges.empty() &&
      !spans.empty())  // The GPU finishes the last steps after the host has left the loop.
    spans.back().end = std::max(spans.back().end, trace.phases->main_loop()->span().end);
  // Other filters may have cut steps away, so the loop must then be found again.
  if (filter.phase == Phase::loop && (filter.from || filter.to || !filter.ranges.empty() || !filter.devices.empty()))
    trace.phases.reset();
  if (by_time) narrow_lifetime(trace, std::move(spans));
  trace.filtered = true;
  return {std::move(trace), ""};
}

}  // namespace memtoll
