#include "analyzer/trace/read/pytorch/records.hpp"

#include <fmt/core.h>

#include "analyzer/base/text.hpp"
#include "analyzer/trace/read/json/values.hpp"
#include "analyzer/trace/read/pytorch/copy_kinds.hpp"
#include "analyzer/trace/read/read_error.hpp"
#include "memtoll/api.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::read {
namespace {

constexpr int kMicrosecondDigits = 3;

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

// In "1,024" the comma could be a decimal point or could group digits, so such a number is never guessed at.
std::optional<std::int64_t> number(std::string_view text, int scale = 0) {
  const std::optional<std::int64_t> value = scaled_integer(text, scale);
  if (!value && contains(text, ",") && text.find_first_not_of("0123456789,.") == std::string_view::npos) {
    throw ReadError(
        fmt::format("has the number {}, which was written with a locale's comma. Profile again with LC_ALL=C set.",
                    text.substr(0, limit::kLabelBytes)));
  }
  return value;
}

std::uint32_t u32(std::string_view text) { return static_cast<std::uint32_t>(number(text).value_or(0)); }
std::int32_t i32(std::string_view text) { return static_cast<std::int32_t>(u32(text)); }

// Returns 0 for -1, which means "none" whether it is written signed or unsigned.
std::uint32_t id_or_none(std::string_view text) { return u32(text) == UINT32_MAX ? 0 : u32(text); }

// A merging tool may have turned the number of a thread or a stream into text. Different texts must stay different.
std::uint32_t id_of(std::string_view text) {
  if (const std::optional<std::int64_t> id = number(text)) return static_cast<std::uint32_t>(*id);
  return text.empty() ? 0 : static_cast<std::uint32_t>(std::hash<std::string_view>{}(text));
}

// A size that is given but makes no sense comes out above kMaxBytes, and below kNoSize.
std::uint64_t size_of(std::string_view text) {
  if (text.empty() || text == "null") return kNoSize;
  const std::int64_t bytes = number(text).value_or(-1);
  return bytes < 0 ? kMaxBytes + 1 : static_cast<std::uint64_t>(bytes);
}

bool is_scope_or_range(Category category) {
  using enum Category;
  return category == op || category == old_op || category == annotation || category == python;
}

// Before annotations had a category of their own, they were told from operators by their names alone.
bool is_annotation(const TraceEvent& event) {
  if (event.category == Category::annotation || contains(event.name, "#")) return event.category != Category::python;
  return event.category == Category::old_op && !contains(event.name, "::") && !contains(event.name, "Backward");
}

}  // namespace

void Records::add(const TraceEvent& event) {
  add_pending(event);
  if (event.phase == "M") return add_label(event);
  if (event.phase.empty()) ++bad_events_;
  if (event.phase != "X" || event.category == Category::other) return;
  if (event.category == Category::session && event.name != "PyTorch Profiler (0)") return;
  recognised_ = true;
  if (event.category == Category::python && !is_python_frame(event.name) && event.name != kCollector) return;
  const std::optional<Ns> start = number(event.start, kMicrosecondDigits);
  // The profiler gives a negative duration to a span that had not ended when it stopped. It writes one that is shorter
  // than 1 us like "0.-01".
  if (start && is_scope_or_range(event.category) &&
      (event.duration.starts_with('-') || contains(event.duration, ".-"))) {
    if (!is_annotation(event)) return;
    ranges_.push({processes_.add_host_event(event), {*start, kNoTime, id_of(event.tid), intern(event.name)}});
    return;
  }
  const std::optional<Ns> duration = number(event.duration, kMicrosecondDigits);
  Ns end = 0;
  const bool timed = start && duration && !__builtin_add_overflow(*start, *duration, &end);
  // GPU work without times is kept, because a wait for it would otherwise look needless.
  const bool on_gpu =
      event.category == Category::copy || event.category == Category::memset || event.category == Category::kernel;
  if (timed ? !add_span(event, *start, end) : !on_gpu || !add_op(event, 0, 0)) ++bad_events_;
}

bool Records::add_span(const TraceEvent& event, Ns start, Ns end) {
  switch (event.category) {
    case Category::copy:
    case Category::memset:
    case Category::kernel:
      return add_op(event, start, end);
    case Category::wait:
      add_wait(event, start);
      return true;
    case Category::session:
      processes_.add_session(start, end);
      return true;
    default:
      return start >= 0 && end >= start && !event.name.empty() && add_host_span(event, start, end);
  }
}

bool Records::add_op(const TraceEvent& event, Ns start, Ns end) {
  const TraceEvent::Arguments& args = event.args;
  // The CUPTI monitor may draw a graph's nodes on made-up streams, and then keeps the real one beside it.
  const std::string_view stream = args.original_stream.empty() ? args.stream : args.original_stream;
  Shape shape{.device = i32(args.device.empty() ? event.pid : args.device),
              .context = u32(args.context),
              .stream = id_of(stream.empty() ? event.tid : stream),
              .graph = u32(args.graph)};
  GpuEvent op{.call = u32(args.correlation), .start = start, .end = end, .category = event.category};
  if (event.category == Category::kernel) {
    shape.name = event.name.starts_with("_Z") ? intern(demangle(std::string(event.name.substr(0, limit::kNameBytes))))
                                              : intern(event.name);
    shape.grid = {u32(args.grid[0]), u32(args.grid[1]), u32(args.grid[2])};
    shape.block = {u32(args.block[0]), u32(args.block[1]), u32(args.block[2])};
    shape.registers = u32(args.registers);
    shape.static_shared = u32(args.shared_memory);  // The trace has only the sum of both kinds.
  } else {
    op.bytes = size_of(args.bytes);
    event.category == Category::copy ? describe_copy(event, shape) : describe_memset(event, shape);
    shape.src_device = i32(args.from_device);
    shape.dst_device = i32(args.to_device);
    if (contains(event.name, "(Host ->") || contains(event.name, "-> Host)")) trace_.facts.set(fact::platform, "rocm");
  }
  if (!is_valid(shape) || (op.bytes > kMaxBytes && op.bytes != kNoSize)) return false;
  op.shape = trace_.intern(shape);
  op.position = processes_.gpu_events();
  op.pid = processes_.add_gpu_event(event);
  pending_op_ = op;
  return true;
}

bool Records::add_host_span(const TraceEvent& event, Ns start, Ns end) {
  const PidIndex pid = processes_.add_host_event(event);
  const std::uint32_t thread = id_of(event.tid);
  if (event.category == Category::call) {
    add_call(event, pid, Call{.id = u32(event.args.correlation), .start = start, .end = end, .thread = thread});
    return true;
  }
  Scope scope{start, end, pid, thread, intern(event.name), intern(event.args.call_stack)};
  if (is_annotation(event)) {
    ranges_.push({pid, {start, end, thread, scope.name}});
    // The range of a step says nothing of what the host does, and would give each step stacks of its own.
    if (event.name.starts_with("ProfilerStep#")) return true;
    scope.kind = ScopeKind::annotation;
  } else if (event.name == kCollector) {
    scope.kind = ScopeKind::annotation;
  } else {
    scope.kind = event.category == Category::python ? ScopeKind::python : ScopeKind::op;
    saw_scopes_ = true;
  }
  scopes_.add(scope);
  return true;
}

void Records::add_call(const TraceEvent& event, PidIndex pid, Call call) {
  call.api = intern(plain_api_name(event.name));
  const auto [api, added] = apis_.try_emplace(call.api);
  if (added) api->second = CorrelatedCall::of_api(event.name);
  if (added && event.name.starts_with("hip")) trace_.facts.set(fact::platform, "rocm");
  CorrelatedCall correlated = api->second;
  correlated.start = call.start;
  correlated.pid = pid;
  correlated.direction = hip_direction(event.args.direction);
  if (const std::uint64_t bytes = size_of(event.args.bytes); bytes <= kMaxBytes) correlated.bytes = call.amount = bytes;
  pending_call_ = {call, correlated};
}

// Older traces from ROCm have no "correlation". The flow event that follows a call or an operation has that id.
void Records::add_pending(const TraceEvent& next) {
  const auto complete = [&](CallId& id, Ns start) {
    const bool is_flow = next.phase == "s" || next.phase == "f";
    if (id == 0 && is_flow && number(next.start, kMicrosecondDigits) == start) id = u32(next.flow);
  };
  if (pending_op_) {
    complete(pending_op_->call, pending_op_->start);
    correlation_.add(*pending_op_);
    pending_op_.reset();
  }
  if (pending_call_) {
    auto& [call, correlated] = *pending_call_;
    complete(call.id, call.start);
    correlated.id = call.id;
    if (call.id != 0) correlation_.add(correlated);
    scopes_.add(correlated.pid, call);
    pending_call_.reset();
  }
}

void Records::add_wait(const TraceEvent& event, Ns start) {
  GpuEvent wait{.call = u32(event.args.correlation),
                .start = start,
                .position = processes_.gpu_events(),
                .stream = id_or_none(event.args.stream),
                .record_call = id_or_none(event.args.record_call),
                .record_stream = id_or_none(event.args.record_stream),
                .category = Category::wait};
  wait.pid = processes_.add_gpu_event(event);
  correlation_.add(wait);
}

void Records::add_label(const TraceEvent& event) {
  constexpr std::size_t kMostLabels = 1 << 16;
  if ((event.name != "process_name" && event.name != "thread_name") || ++labels_ > kMostLabels) return;
  const std::string pid(event.pid.substr(0, limit::kLabelBytes));
  std::string& label = event.name == "process_name" ? process_names_[pid] : thread_names_[pid][id_of(event.tid)];
  label = event.args.name.substr(0, limit::kLabelBytes);
}

bool Records::is_from_xla() const {
  return std::ranges::any_of(process_names_, [](const auto& entry) {
    return contains(entry.second, "/device:") || contains(entry.second, "/host:");
  });
}

NameId Records::intern(std::string_view name) {
  if (name.empty()) return 0;
  const std::size_t before = trace_.name_count();
  const NameId id = trace_.intern(name.substr(0, limit::kNameBytes));
  if (trace_.name_count() != before) name_bytes_ += trace_.name(id).size() + limit::kLabelBytes;
  if (name_bytes_ > limit::kAllNamesBytes) {
    throw ReadError(
        fmt::format("holds more than {} MiB of different names, which is memtoll's limit. Profile fewer steps.",
                    limit::kAllNamesBytes >> 20));
  }
  return id;
}

}  // namespace memtoll::read
