#include "analyzer/trace/read/validate.hpp"

#include "memtoll/losses.hpp"

namespace memtoll::read {

bool add_if_valid(Trace& trace, GpuOp op) {
  if (op.shape == 0 || op.bytes > kMaxBytes) return false;
  if (!is_valid(op.start, op.end)) {
    op.start = op.end = 0;
    op.timed = false;
    trace.lose(loss::bad_gpu_times, 1);
  }
  trace.ops.push(op);
  return true;
}

bool add_if_valid(Trace& trace, const Call& call) {
  if (call.id == 0 || call.api == 0 || call.amount > kMaxBytes || !is_valid(call.start, call.end)) return false;
  trace.calls.push(call);
  return true;
}

bool add_if_valid(Trace& trace, const Range& range) {
  if (!is_valid(range.start, range.end)) return false;
  trace.ranges.push(range);
  return true;
}

bool add_if_valid(Trace& trace, const Allocation& allocation) {
  if (!is_valid(allocation.time) || allocation.bytes > kMaxBytes) return false;
  trace.allocations.push(allocation);
  return true;
}

bool add_if_valid(Trace& trace, UmEvent event) {
  using enum UmKind;
  const UmKind kind = event.kind;
  if (kind < htod || kind > dtod) return false;
  if (!has_duration(kind)) event.end = event.start;
  if (kind == throttling) event.value = 0;  // CUPTI leaves it undefined.
  if (!is_valid(event.start, event.end) || (kind != cpu_fault && event.value > kMaxBytes)) return false;
  // CUPTI leaves junk in the fields that a kind does not use.
  if (kind == htod || kind == cpu_fault) event.src = kCpu;
  if (kind != htod && kind != dtod && kind != remote_map) event.dst = kCpu;
  const auto processor = [](std::int32_t id) { return id == kCpu || is_valid_device(id); };
  if ((kind != thrashing && !processor(event.src)) || !processor(event.dst)) return false;
  if ((kind == htod || kind == dtoh || kind == dtod) && event.flags >= kCountOf<MigrationCause>) event.flags = 0;
  trace.um.push(event);
  return true;
}

bool is_valid(const Shape& shape) {
  const auto side = [](std::int32_t id) { return id == kCpu || is_valid_device(id); };
  return is_valid_device(shape.device) && side(shape.src_device) && side(shape.dst_device);
}

StackId StackBudget::add(Trace& trace, Stack stack) {
  if (spent()) {
    trace.lose(loss::stacks, std::nullopt, "The capture holds more call stacks than the analyzer keeps.");
    return 0;
  }
  if (stack.size() > limit::kStackDepth) stack.resize(limit::kStackDepth);
  stack.shrink_to_fit();
  for (const Frame& frame : stack) {
    bytes_ += sizeof frame + frame.function.size() + frame.file.size() + frame.module.size();
  }
  return trace.add(std::move(stack));
}

}  // namespace memtoll::read
