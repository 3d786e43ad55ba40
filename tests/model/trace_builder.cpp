#include "tests/model/trace_builder.hpp"

#include <algorithm>

namespace memtoll::model_tests {

Work kernel() { return {}; }

Work upload(MemoryKind from, std::uint64_t bytes) {
  return {{.kind = OpKind::copy, .direction = Direction::htod, .src = from, .dst = MemoryKind::device}, bytes};
}

Work download(MemoryKind to, std::uint64_t bytes) {
  return {{.kind = OpKind::copy, .direction = Direction::dtoh, .src = MemoryKind::device, .dst = to}, bytes};
}

void TraceBuilder::call(Caller caller, std::string_view api, Interval on_host) {
  const auto [stack, added] = stacks_.try_emplace(caller.line);
  if (added)
    stack->second =
        trace_.add({{.function = "main", .file = "/app/main.cu", .line = caller.line, .module = "/app/main"}});
  trace_.calls.push({.id = ++calls_,
                     .start = on_host.start,
                     .end = on_host.end,
                     .address = caller.event,
                     .thread = caller.thread,
                     .api = trace_.intern(api),
                     .stack = stack->second,
                     .stream = caller.stream});
  end_ = std::max(end_, on_host.end);
}

void TraceBuilder::call(Caller caller, std::string_view api, Interval on_host, Work work, Interval on_gpu) {
  call(caller, api, on_host);
  add_op(calls_, caller.stream, work, on_gpu);
}

void TraceBuilder::work_without_call(std::uint32_t stream, Work work, Interval on_gpu) {
  add_op(++calls_, stream, work, on_gpu);
}

void TraceBuilder::add_op(CallId call, std::uint32_t stream, Work work, Interval on_gpu) {
  work.shape.stream = stream;
  if (work.shape.kind == OpKind::kernel) work.shape.name = trace_.intern("work");
  trace_.ops.push({.call = call,
                   .start = on_gpu.start,
                   .end = on_gpu.end,
                   .bytes = work.bytes,
                   .shape = trace_.intern(work.shape)});
  end_ = std::max(end_, on_gpu.end);
}

Timeline TraceBuilder::timeline() {
  trace_.seal();
  return build_timeline(trace_);
}

Timeline worked_example(Ns kernel_time) {
  TraceBuilder trace;
  for (int step = 0; step < 100; ++step) {
    const Ns start = trace.end();
    const Ns copied = start + us(10'005);
    trace.call({.line = 1}, kLaunch, {start, start + us(5)}, kernel(), {start + us(10), start + us(10) + kernel_time});
    trace.call({.line = 2, .stream = 2}, kCopyAsync, {start + us(5), copied}, upload(MemoryKind::pageable, 100'000'000),
               {start + us(15), copied});
    trace.call({.line = 3}, kDeviceSync, {copied, trace.end() + us(5)});
  }
  return trace.timeline();
}

Ns replayed_end(const Timeline& timeline, const EditsByLine& edits, OverheadMode mode, Bound bound) {
  Scenario scenario{.bound = bound};
  for (GroupId id = 0; id < timeline.groups.size(); ++id) {
    const auto edit = edits.find(timeline.location(timeline.groups[id]).site.line);
    if (edit != edits.end()) scenario.edits.by_group[id] = edit->second;
  }
  replay(timeline, {&scenario, 1}, mode);
  return scenario.end;
}

}  // namespace memtoll::model_tests
