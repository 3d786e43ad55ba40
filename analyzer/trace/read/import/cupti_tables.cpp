#include "analyzer/trace/read/import/cupti_tables.hpp"

#include <fmt/core.h>

#include "analyzer/base/text.hpp"

namespace memtoll::read {
namespace {

// The columns that every table of GPU work has. A table's own columns follow, from kOwn on.
constexpr std::string_view kOpColumns =
    "start end deviceId contextId? streamId correlationId globalPid? graphId? graphNodeId?";
enum OpColumn : std::uint8_t { kStart, kEnd, kDevice, kContext, kStream, kCall, kProcess, kGraph, kGraphNode, kOwn };

constexpr std::string_view kCopyColumns =
    "bytes copyKind srcKind? dstKind? srcDeviceId? dstDeviceId? runtimeCorrelationId? migrationCause? virtualAddress? "
    "copyCount?";
enum CopyColumn : std::uint8_t {
  kBytes = kOwn,
  kCopyKind,
  kSrc,
  kDst,
  kFrom,
  kTo,
  kRuntimeCall,
  kCause,
  kAddress,
  kCopyCount
};

constexpr std::string_view kKernelColumns =
    "demangledName? shortName? name? gridX? gridY? gridZ? blockX? blockY? blockZ? registersPerThread? "
    "staticSharedMemory? dynamicSharedMemory?";

// Nsight Systems' additions to CUPTI's kinds of copy.
constexpr std::uint64_t kMigrationToGpu = 11;
constexpr std::uint64_t kMigrationToHost = 12;
constexpr std::uint64_t kMigrationBetweenGpus = 13;

Direction direction_of(std::uint64_t copy_kind) {
  using enum Direction;
  constexpr std::array kByKind{unknown, htod, dtoh, htod, dtoh, dtod, dtod, dtod, dtod, htoh, ptop};
  return copy_kind < kByKind.size() ? kByKind[copy_kind] : unknown;
}

std::string table_name(std::string_view kind) { return fmt::format("CUPTI_ACTIVITY_KIND_{}", kind); }

}  // namespace

CuptiTables::CuptiTables(Tables& tables, Import& import, Format format)
    : tables_(tables), import_(import), nsys_(format == Format::nsys) {
  tables.scan(nsys_ ? "StringIds" : "StringTable", nsys_ ? "id value" : "_id_ value", [&](Row& row) {
    strings_.set(row.u64(0), std::string(row.text(1)));
    return row.valid();
  });
}

const std::string& CuptiTables::string(std::uint64_t id) {
  static const std::string none;
  const std::string* found = strings_.find(id);
  return found != nullptr ? *found : none;
}

// CUPTI counts from 1, and Nsight Systems from 0. The last two kinds are static variables.
MemoryKind CuptiTables::memory_kind(Row& row, int column) const {
  using enum MemoryKind;
  constexpr std::array kKinds{pageable, pinned, device, array, managed, device, managed};
  const std::uint64_t index = row.u64(column) - (nsys_ ? 0 : 1);
  return index < kKinds.size() && !row.is_null(column) ? kKinds[index] : unknown;
}

void CuptiTables::read_gpu_work() {
  for (const char* table : {"MEMCPY", "MEMCPY2"}) {
    read_ops(table, OpKind::copy, kCopyColumns,
             [&](Row& row, Trace&, Shape& shape, GpuOp& op) { describe_copy(row, shape, op); });
  }
  read_ops("MEMSET", OpKind::memset, nsys_ ? "bytes memKind?" : "bytes memoryKind?",
           [&](Row& row, Trace&, Shape& shape, GpuOp& op) {
             op.bytes = row.u64(kOwn);
             shape.dst = memory_kind(row, kOwn + 1);
           });
  for (const char* table : {"KERNEL", "CONCURRENT_KERNEL"}) {
    read_ops(table, OpKind::kernel, kKernelColumns,
             [&](Row& row, Trace& trace, Shape& shape, GpuOp&) { describe_kernel(row, trace, shape); });
  }
  read_ops("GRAPH_TRACE", OpKind::graph, "", [](Row&, Trace&, Shape&, GpuOp&) {});
  read_waits("SYNCHRONIZATION");
  read_waits("CUDA_EVENT");
}

void CuptiTables::read_ops(std::string_view table, OpKind kind, std::string_view columns, const Describe& describe) {
  tables_.scan(table_name(table), fmt::format("{} {}", kOpColumns, columns), [&](Row& row) {
    if (kind == OpKind::copy && nsys_) {
      const std::uint64_t copy_kind = row.u64(kCopyKind);
      if (copy_kind >= kMigrationToGpu && copy_kind <= kMigrationBetweenGpus) return add_migration(row);
    }
    const ProcessKey process = process_of(row.u64(kProcess));
    Shape shape{.kind = kind, .device = row.i32(kDevice), .context = row.u32(kContext), .stream = row.u32(kStream)};
    // The upper 32 bits of a graph node's id are the id of its graph.
    shape.graph = row.u32(kGraph) != 0 ? row.u32(kGraph) : static_cast<std::uint32_t>(row.u64(kGraphNode) >> 32U);
    GpuOp op{.call = row.u32(kCall), .start = row.time(kStart), .end = row.time(kEnd)};
    if (!row.valid()) return false;
    Trace& trace = import_.trace(process);
    describe(row, trace, shape, op);
    if (!row.valid() || !is_valid(shape) || op.bytes > kMaxBytes) return false;
    op.shape = trace.intern(shape);
    import_.add(process, op);
    return true;
  });
}

void CuptiTables::describe_copy(Row& row, Shape& shape, GpuOp& op) const {
  op.bytes = static_cast<std::uint64_t>(row.integer(kBytes, -1));
  if (row.u32(kRuntimeCall) != 0) op.call = row.u32(kRuntimeCall);
  shape.direction = direction_of(row.u64(kCopyKind));
  shape.src = memory_kind(row, kSrc);
  shape.dst = memory_kind(row, kDst);
  // One record can stand for a batch of copies, and then says "pinned" even if some were pageable.
  const bool batch = row.integer(kCopyCount) > 1;
  for (MemoryKind* side : {&shape.src, &shape.dst}) {
    if (batch && (*side == MemoryKind::pinned || *side == MemoryKind::pageable)) *side = MemoryKind::unknown;
  }
  if (shape.direction != Direction::ptop) return;
  shape.src_device = row.i32(kFrom);
  shape.dst_device = row.i32(kTo);
}

void CuptiTables::describe_kernel(Row& row, Trace& trace, Shape& shape) {
  const int named = !nsys_ ? kOwn + 2 : row.is_null(kOwn) ? kOwn + 1 : kOwn;
  const auto [name, added] = kernel_names_.try_emplace({&trace, row.u64(named)});
  if (added) name->second = trace.intern(demangle(string(row.u64(named))));
  shape.name = name->second;
  shape.grid = {row.u32(kOwn + 3), row.u32(kOwn + 4), row.u32(kOwn + 5)};
  shape.block = {row.u32(kOwn + 6), row.u32(kOwn + 7), row.u32(kOwn + 8)};
  shape.registers = row.u32(kOwn + 9);
  shape.static_shared = row.u32(kOwn + 10);
  shape.dynamic_shared = row.u32(kOwn + 11);
}

bool CuptiTables::add_migration(Row& row) {
  const std::uint64_t kind = row.u64(kCopyKind);
  const auto side = [&](int column) { return kind == kMigrationBetweenGpus ? row.i32(column) : row.i32(kDevice); };
  const UmEvent event{.start = row.time(kStart),
                      .end = row.time(kEnd),
                      .address = row.u64(kAddress),
                      .value = row.u64(kBytes),
                      .src = side(kFrom),
                      .dst = side(kTo),
                      .flags = row.u32(kCause),
                      .kind = kind == kMigrationToGpu    ? UmKind::htod
                              : kind == kMigrationToHost ? UmKind::dtoh
                                                         : UmKind::dtod};
  const ProcessKey process = process_of(row.u64(kProcess));
  if (!row.valid()) return false;
  import_.add(process, event);
  saw_migrations_ = true;
  return true;
}

void CuptiTables::read_waits(std::string_view table) {
  tables_.scan(table_name(table), "correlationId globalPid? contextId? streamId? eventId? cudaEventId?", [&](Row& row) {
    constexpr std::uint32_t kNone = UINT32_MAX;
    const int event = row.is_null(4) ? 5 : 4;
    CallDetail detail{.call = row.u32(0), .stream = row.u32(3) == kNone ? 0 : row.u32(3)};
    if (!row.is_null(event) && row.u32(event) != kNone) detail.address = row.u64(2) << 32U | row.u32(event);
    const ProcessKey process = process_of(row.u64(1));
    if (row.valid()) import_.add(process, detail);
    return row.valid();
  });
}

}  // namespace memtoll::read
