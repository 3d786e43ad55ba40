// Reads the tables of common/schema/tables.sql.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "analyzer/base/text.hpp"
#include "analyzer/trace/read/memtoll/stacks.hpp"
#include "analyzer/trace/read/read_error.hpp"
#include "analyzer/trace/read/readers.hpp"
#include "memtoll/api.hpp"
#include "memtoll/facts.hpp"
#include "memtoll/schema.hpp"

namespace memtoll::read {
namespace {

void require_known_format(Tables& tables) {
  const std::int64_t version = tables.pragma("user_version");
  if (version > kFormatVersion) {
    throw ReadError(fmt::format("is in capture format {}, and this memtoll reads up to format {}. Update memtoll.",
                                version, kFormatVersion));
  }
  for (const char* table : {"raw_info", "raw_source", "raw_string", "raw_origin", "raw_call", "raw_shape", "raw_op"}) {
    if (!tables.has(table)) throw ReadError(fmt::format("is damaged: it has no table {}. Record it again.", table));
  }
}

class CaptureReader {
 public:
  CaptureReader(Tables& tables, Trace& trace) : tables_(tables), trace_(trace) {}

  void read() {
    read_facts();
    read_coverage();
    tables_.scan("raw_string", "id text", [&](Row& row) {
      strings_.set(row.u64(0), trace_.intern(row.text(1)));
      return row.valid();
    });
    read_origins();
    read_shapes();
    read_hints();
    read_events();
    read_memory();
    read_host();
    read_spans();
    if (trace_.facts.number(fact::light) == 1) read_counts();
    tables_.report_bad_rows(trace_);
  }

 private:
  void read_facts() {
    tables_.scan("raw_info", "key value", [&](Row& row) {
      if (!row.is_null(1)) trace_.facts.set(row.text(0), row.text(1));
      return true;
    });
    tables_.scan("raw_device", "device key value", [&](Row& row) {
      if (!is_valid_device(row.integer(0)) || !row.valid()) return false;
      if (!row.is_null(2)) trace_.devices[row.i32(0)].set(row.text(1), row.text(2));
      return true;
    });
    tables_.scan("raw_thread", "thread name", [&](Row& row) {
      trace_.thread_names[row.u32(0)] = row.text(1);
      return row.valid();
    });
    for (const std::string_view key : {fact::process_start_ns, fact::last_seen_ns}) {
      if (!is_valid(trace_.facts.number(key).value_or(0))) trace_.facts.values.erase(std::string(key));
    }
    trace_.live = tables_.live() && trace_.facts.text(fact::ending).empty();
    trace_.lacks_log = tables_.lacks_log();
    latest_ = trace_.facts.number(fact::last_seen_ns).value_or(0);
    const Ns now = std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
    const Ns origin = trace_.facts.number(fact::time_origin_ns).value_or(0);
    if (trace_.live && origin > 0) trace_.unwritten_for = now - std::min(origin, now) - latest_;
  }

  void read_coverage() {
    for (std::size_t source = 0; source < kCountOf<Source>; ++source) {
      trace_.source(static_cast<Source>(source)).reason = reason::not_collected;
    }
    tables_.scan("raw_source", "name reason detail", [&](Row& row) {
      if (const auto source = from_word<Source>(row.text(0))) {  // A later agent may know more sources.
        trace_.source(*source) = {std::string(row.text(1)), std::string(row.text(2))};
      }
      return true;
    });
    tables_.scan("raw_loss", "name count detail", [&](Row& row) {
      if (row.integer(1) < 0 || !row.valid()) return false;
      trace_.lose(row.text(0), row.is_null(1) ? std::nullopt : std::optional(row.u64(1)), row.text(2));
      return true;
    });
  }

  void read_origins() {
    stacks_ = read_own_stacks(tables_, trace_, strings_);
    tables_.scan("raw_origin", "id thread api stack stream result", [&](Row& row) {
      const std::uint64_t id = row.u64(0);
      const Call origin{.thread = row.u32(1),
                        .api = trace_.intern(plain_api_name(row.text(2))),
                        .stack = stacks_.get(row.u64(3)),
                        .stream = row.u32(4),
                        .result = row.i32(5)};
      if (row.valid()) origins_.set(id, origin);
      return row.valid();
    });
  }

  void read_shapes() {
    constexpr std::string_view kColumns =
        "id kind direction src_kind dst_kind device src_device dst_device context stream graph name "
        "grid_x grid_y grid_z block_x block_y block_z registers static_shared dynamic_shared";
    IdMap<NameId> demangled;
    tables_.scan("raw_shape", kColumns, [&](Row& row) {
      const std::uint64_t id = row.u64(0);
      const std::optional<OpKind> kind = from_word<OpKind>(row.text(1));
      const NameId symbol = strings_.get(row.u64(11));
      if (demangled.find(symbol) == nullptr) demangled.set(symbol, trace_.intern(demangle(trace_.name(symbol))));
      const Shape shape{.kind = kind.value_or(OpKind::kernel),
                        .direction = from_word<Direction>(row.text(2)).value_or(Direction::unknown),
                        .src = from_word<MemoryKind>(row.text(3)).value_or(MemoryKind::unknown),
                        .dst = from_word<MemoryKind>(row.text(4)).value_or(MemoryKind::unknown),
                        .device = row.i32(5),
                        .src_device = row.i32(6),
                        .dst_device = row.i32(7),
                        .context = row.u32(8),
                        .stream = row.u32(9),
                        .graph = row.u32(10),
                        .name = demangled.get(symbol),
                        .grid = {row.u32(12), row.u32(13), row.u32(14)},
                        .block = {row.u32(15), row.u32(16), row.u32(17)},
                        .registers = row.u32(18),
                        .static_shared = row.u32(19),
                        .dynamic_shared = row.u32(20)};
      if (!kind || !row.valid() || !is_valid(shape)) return false;
      shapes_.set(id, trace_.intern(shape));
      return true;
    });
  }

  // A hint's time and address range are in its call's row. So hints are held here, sorted by call, until the calls are
  // read.
  void read_hints() {
    tables_.scan("raw_managed_hint", "call advice device", [&](Row& row) {
      const ManagedHint hint{.call = row.u64(0), .advice = trace_.intern(row.text(1)), .device = row.i32(2)};
      if (row.valid()) hints_.push(hint);
      return row.valid();
    });
    hints_.seal();
  }

  // Calls and operations can be read in parallel, because the two scans write to no shared data.
  void read_events() {
    Ns last_call = 0;
    Ns last_op = 0;
    tables_.side_by_side([&](Tables& tables) { last_call = read_calls(tables); },
                         [&](Tables& tables) { last_op = read_ops(tables); });
    latest_ = std::max({latest_, last_call, last_op});
  }

  Ns read_calls(Tables& tables) {
    Ns latest = 0;
    decltype(hints_)::Cursor hints(hints_);
    tables.scan("raw_call", "id start duration origin address amount", [&](Row& row) {
      const Call* origin = origins_.find(row.u64(3));
      if (origin == nullptr) return false;
      Call call = *origin;
      call.id = row.u64(0);
      call.start = row.time(1);
      call.end = end_of(call.start, row.time(2));
      call.address = row.u64(4);
      call.amount = row.u64(5);
      if (call.amount > kMaxBytes) call.amount = 0;  // A program may ask for any size, and be refused.
      if (!row.valid() || !add_if_valid(trace_, call)) return false;
      latest = std::max(latest, call.end);
      for (; !hints.done() && hints.peek().call <= call.id; hints.advance()) {
        const ManagedHint& hint = hints.peek();
        if (hint.call != call.id) continue;
        trace_.hints.push({call.start, call.id, call.address, call.amount, hint.advice, hint.device});
      }
      return true;
    });
    return latest;
  }

  Ns read_ops(Tables& tables) {
    Ns latest = 0;
    tables.scan("raw_op", "call start duration shape bytes", [&](Row& row) {
      const Ns start = row.time(1);
      const GpuOp op{row.u64(0), start, end_of(start, row.time(2)), row.u64(4), shapes_.get(row.u64(3))};
      latest = std::max(latest, is_valid(op.end) ? op.end : 0);
      return row.valid() && add_if_valid(trace_, op);
    });
    return latest;
  }

  void read_memory() {
    tables_.scan("raw_allocation", "time call address bytes device kind released", [&](Row& row) {
      const MemoryKind kind = from_word<MemoryKind>(row.text(5)).value_or(MemoryKind::unknown);
      const Allocation allocation{row.time(0), row.u64(1), row.u64(2), row.u64(3), row.i32(4), kind, row.u64(6) != 0};
      return row.valid() && add_if_valid(trace_, allocation);
    });
    const char* const columns = "call minor_faults major_faults cpu_ns system_ns disk_bytes file mode?";
    tables_.scan("raw_host_paging", columns, [&](Row& row) {
      const bool known_mode = row.u64(7) <= static_cast<std::uint64_t>(MapMode::shared_writable);
      const HostPaging paging{row.u64(0),
                              row.u64(1),
                              row.u64(2),
                              row.integer(3),
                              row.integer(4),
                              row.u64(5),
                              strings_.get(row.u64(6)),
                              row.integer(6, -1) == 0,
                              known_mode ? static_cast<MapMode>(row.u64(7)) : MapMode::unknown};
      const bool counts = std::max({paging.minor_faults, paging.major_faults, paging.disk_bytes}) <= kMaxBytes;
      if (!row.valid() || !counts || !is_valid(0, paging.cpu) || !is_valid(0, paging.system)) return false;
      trace_.paging.push(paging);
      return true;
    });
    tables_.scan("raw_um", "kind start duration address value src dst flags", [&](Row& row) {
      const auto kind = static_cast<UmKind>(std::min<std::uint64_t>(row.u64(0), UINT8_MAX));
      const UmEvent event{
          row.time(1), end_of(row.time(1), row.integer(2)), row.u64(3), row.u64(4), row.i32(5), row.i32(6), row.u32(7),
          kind};
      return row.valid() && add_if_valid(trace_, event);
    });
  }

  // A later agent may know more states and causes.
  void read_host() {
    tables_.scan("raw_host", "start duration thread stack state cause", [&](Row& row) {
      const HostStretch stretch{row.time(0),
                                end_of(row.time(0), row.integer(1)),
                                row.u32(2),
                                stacks_.get(row.u64(3)),
                                from_word<HostState>(row.text(4)).value_or(HostState::unknown),
                                from_word<HostCause>(row.text(5)).value_or(HostCause::unknown)};
      if (!row.valid() || !is_valid(stretch.start, stretch.end)) return false;
      trace_.host.push(stretch);
      return true;
    });
  }

  // A range or window that never ended lasts until the end of the capture.
  void read_spans() {
    tables_.scan("raw_nvtx", "start duration thread name domain kind", [&](Row& row) {
      const std::optional<RangeKind> kind = from_word<RangeKind>(row.text(5));
      if (!kind) return false;
      const Ns start = row.time(0);
      const bool open = row.is_null(1) && kind != RangeKind::mark;
      const Range range{start,
                        open ? std::max(start, latest_) : end_of(start, row.integer(1)),
                        row.u32(2),
                        strings_.get(row.u64(3)),
                        strings_.get(row.u64(4)),
                        *kind};
      return row.valid() && add_if_valid(trace_, range);
    });
    tables_.scan("raw_window", "start end", [&](Row& row) {
      const Interval window{row.time(0), row.integer(1, std::max(row.time(0), latest_))};
      if (!row.valid() || !is_valid(window.start, window.end)) return false;
      trace_.windows.push_back(window);
      return true;
    });
  }

  void read_counts() {
    constexpr std::uint64_t kMostInARow = std::uint64_t{1} << 48;
    LightRecording& light = trace_.light.emplace();
    std::ranges::sort(trace_.windows, {}, &Interval::start);
    for (const Interval& window : trace_.windows) {
      if (light.windows.empty() || light.windows.back().end <= window.start) light.windows.push_back(window);
    }
    constexpr std::string_view kColumns =
        "start end calls bytes duration longest api stack result direction src_kind dst_kind maybe_captured";
    tables_.scan("raw_count", kColumns, [&](Row& row) {
      CallCount count{.span = {row.time(0), row.time(1)},
                      .calls = row.u64(2),
                      .bytes = row.u64(3),
                      .duration = row.time(4),
                      .longest = row.time(5),
                      .api = trace_.intern(plain_api_name(row.text(6))),
                      .stack = stacks_.get(row.u64(7)),
                      .result = row.i32(8),
                      .is_copy = !row.is_null(9),
                      .direction = from_word<Direction>(row.text(9)).value_or(Direction::unknown),
                      .src = from_word<MemoryKind>(row.text(10)).value_or(MemoryKind::unknown),
                      .dst = from_word<MemoryKind>(row.text(11)).value_or(MemoryKind::unknown),
                      .maybe_captured = row.u64(12) != 0};
      if (count.result != 0) count.bytes = 0;  // A program may ask for any size, and be refused.
      const bool has_times = is_valid(count.span.start, count.span.end) && is_valid(0, count.longest) &&
                             is_valid(count.longest, count.duration);
      if (!row.valid() || !has_times || count.calls == 0 || std::max(count.calls, count.bytes) > kMostInARow)
        return false;
      light.counts.push(count);
      return true;
    });
  }

  Tables& tables_;
  Trace& trace_;
  IdMap<NameId> strings_;
  IdMap<StackId> stacks_;
  IdMap<Call> origins_;
  IdMap<ShapeId> shapes_;
  Sorter<ManagedHint, By<&ManagedHint::call>> hints_;
  Ns latest_ = 0;
};

}  // namespace

Trace read_own(Tables& tables) {
  require_known_format(tables);
  Trace trace;
  CaptureReader(tables, trace).read();
  return trace;
}

}  // namespace memtoll::read
