#include "analyzer/trace/read/pytorch/event.hpp"

namespace memtoll::read {
namespace {

using Arguments = TraceEvent::Arguments;

void scan_into(Scanner& json, std::string_view* target) {
  if (target == nullptr) return json.skip();
  *target = json.scalar();
}

void scan_arguments(Scanner& json, Arguments& args) {
  json.members([&](std::string_view key) {
    if (key != "grid" && key != "block") return scan_into(json, args.field(key));
    auto& sizes = key == "grid" ? args.grid : args.block;
    std::size_t axis = 0;
    json.elements([&] { scan_into(json, axis < sizes.size() ? &sizes[axis++] : nullptr); });
  });
}

}  // namespace

// The capitalised names are those of 2021.
Category category_of(std::string_view name) {
  using enum Category;
  if (name == "python_function") return python;
  if (name == "cpu_op") return op;
  if (name == "cuda_runtime" || name == "cuda_driver" || name == "Runtime") return call;
  if (name == "kernel" || name == "Kernel") return kernel;
  if (name == "gpu_memcpy" || name == "Memcpy") return copy;
  if (name == "gpu_memset" || name == "Memset") return memset;
  if (name == "cuda_sync") return wait;
  if (name == "user_annotation") return annotation;
  if (name == "Trace") return session;
  return name == "Operator" ? old_op : other;
}

std::string_view* Arguments::field(std::string_view key) {
  if (key == "correlation") return &correlation;
  if (key == "bytes" || key == "size") return &bytes;
  if (key == "device" || key == "inDevice") return &device;
  if (key == "context" || key == "inContext") return &context;
  if (key == "stream") return &stream;
  if (key == "graph id") return &graph;
  if (key == "fromDevice") return &from_device;
  if (key == "toDevice") return &to_device;
  if (key == "registers per thread") return &registers;
  if (key == "shared memory") return &shared_memory;
  if (key == "Call stack") return &call_stack;
  if (key == "wait_on_cuda_event_record_corr_id") return &record_call;
  if (key == "wait_on_stream") return &record_stream;
  if (key == "original_stream") return &original_stream;
  if (key == "copy kind" || key == "kind") return &direction;
  if (key == "src kind") return &src_kind;
  if (key == "dst kind" || key == "memory kind") return &dst_kind;
  if (key == "rank") return &rank;
  if (key == "Process Group Description") return &process_group;
  if (key == "Rank") return &rank_in_group;
  return key == "name" ? &name : nullptr;
}

std::string_view* TraceEvent::field(std::string_view key) {
  if (key == "ph") return &phase;
  if (key == "name") return &name;
  if (key == "pid") return &pid;
  if (key == "tid") return &tid;
  if (key == "ts") return &start;
  if (key == "id") return &flow;
  return key == "dur" ? &duration : nullptr;
}

TraceEvent scan_event(Scanner& json) {
  TraceEvent event;
  json.members([&](std::string_view key) {
    if (key == "cat") {
      event.category = category_of(json.scalar());
    } else if (key != "args") {
      scan_into(json, event.field(key));
    } else if (event.category == Category::python) {
      json.skip();  // These are most of a large trace, and their arguments are not needed.
    } else {
      scan_arguments(json, event.args);
    }
  });
  if (json.peek() != ',' && json.peek() != ']') json.fail("expected ',' after an event");
  return event;
}

}  // namespace memtoll::read
