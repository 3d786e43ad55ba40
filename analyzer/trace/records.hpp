// The events of one process, in the form that every reader yields.
#pragma once
#include <array>
#include <cstdint>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/stack.hpp"
#include "memtoll/events.hpp"

namespace memtoll {

// Indexes into the tables of a Trace. 0 means none.
using NameId = std::uint32_t;
using StackId = std::uint32_t;
using ShapeId = std::uint32_t;
using CallId = std::uint64_t;

// Readers skip rows beyond these limits, so that arithmetic on times and sizes has room.
inline constexpr Ns kMaxTime = Ns{1} << 55;                         // About 417 days either side of the origin.
inline constexpr std::uint64_t kMaxBytes = std::uint64_t{1} << 44;  // 16 TiB in one operation.

// One CUDA call as the program made it. The driver calls inside a runtime call are not separate calls.
struct Call {
  CallId id = 0;
  Ns start = 0;
  Ns end = 0;
  std::uint64_t address = 0;  // As in raw_call of common/schema/tables.sql.
  std::uint64_t amount = 0;   // Likewise.
  std::uint32_t thread = 0;
  NameId api = 0;  // Without suffixes: see plain_api_name().
  StackId stack = 0;
  std::uint32_t stream = 0;  // Of a wait, poll or event record, where known.
  std::int32_t result = 0;   // The return code, where the format has it. 0 is success.
  bool background = false;   // A filter left it out. It is kept only for what it does to the timing of the rest.
};

// The properties that many GPU operations have in common. A trace stores each distinct set once.
struct Shape {
  OpKind kind = OpKind::kernel;
  Direction direction = Direction::unknown;
  MemoryKind src = MemoryKind::unknown;
  MemoryKind dst = MemoryKind::unknown;
  std::int32_t device = 0;
  std::int32_t src_device = 0;  // These two matter for peer copies only.
  std::int32_t dst_device = 0;
  std::uint32_t context = 0;
  std::uint32_t stream = 0;
  std::uint32_t graph = 0;
  NameId name = 0;  // Of a kernel, demangled.
  std::array<std::uint32_t, 3> grid{};
  std::array<std::uint32_t, 3> block{};
  std::uint32_t registers = 0;
  std::uint32_t static_shared = 0;
  std::uint32_t dynamic_shared = 0;

  bool operator==(const Shape&) const = default;
};

// A copy, memset or kernel on the GPU. Unified-memory migrations are UmEvents instead.
struct GpuOp {
  CallId call = 0;
  Ns start = 0;
  Ns end = 0;
  std::uint64_t bytes = 0;
  ShapeId shape = 0;
  bool timed = true;        // False where the recorder gave no usable time. It then counts in totals only.
  bool trusted = true;      // False where its times contradict other events. Tables of durations still show them.
  bool background = false;  // As for a call.

  bool has_usable_times() const { return timed && trusted; }
};

struct Allocation {
  Ns time = 0;
  CallId call = 0;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::int32_t device = 0;
  MemoryKind kind = MemoryKind::unknown;
  bool released = false;
};

// How much the calling thread's counters grew during one copy call.
struct HostPaging {
  CallId call = 0;
  std::uint64_t minor_faults = 0;
  std::uint64_t major_faults = 0;
  Ns cpu = 0;     // User and system time together.
  Ns system = 0;  // Often sampled by the kernel's tick, and then only right as a sum over many calls.
  std::uint64_t disk_bytes = 0;
  NameId file = 0;  // The mapped file on the host side.
  bool anonymous = false;
  MapMode mode = MapMode::unknown;
};

struct ManagedHint {
  Ns time = 0;
  CallId call = 0;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  NameId advice = 0;  // "prefetch", or the advice, such as "set_read_mostly".
  std::int32_t device = kCpu;
};

// `value` and `flags` are CUPTI's: bytes and a MigrationCause for a migration, a count and an access type for a GPU
// fault, a code address and an access type for a CPU fault.
struct UmEvent {
  Ns start = 0;
  Ns end = 0;  // Equal to `start` for kinds without a duration.
  std::uint64_t address = 0;
  std::uint64_t value = 0;
  std::int32_t src = kCpu;  // For a GPU fault, the GPU. For thrashing, a bit mask of GPUs.
  std::int32_t dst = kCpu;
  std::uint32_t flags = 0;
  UmKind kind = UmKind::htod;
};

// A stretch of time in which a host thread did one thing, outside CUDA calls. Those of one thread do not overlap. The
// agent finds them by sampling, so their ends are rough, and short gaps between calls have none.
struct HostStretch {
  Ns start = 0;
  Ns end = 0;
  std::uint32_t thread = 0;
  StackId stack = 0;  // Its Python frames, or a PyTorch trace's operators and frames.
  HostState state = HostState::unknown;
  HostCause cause = HostCause::unknown;
};

// The sums of calls that are alike, over a few seconds of a light recording.
struct CallCount {
  Interval span;  // From the start of the first call to the end of the last.
  std::uint64_t calls = 0;
  std::uint64_t bytes = 0;
  Ns duration = 0;
  Ns longest = 0;
  NameId api = 0;
  StackId stack = 0;
  std::int32_t result = 0;
  bool is_copy = false;  // Each call made one copy. The next three describe it.
  Direction direction = Direction::unknown;
  MemoryKind src = MemoryKind::unknown;
  MemoryKind dst = MemoryKind::unknown;
  bool maybe_captured = false;  // The copies may have gone into a graph, and not to the GPU.
};

// An NVTX range or mark, or its equivalent in another format.
struct Range {
  Ns start = 0;
  Ns end = 0;
  std::uint32_t thread = 0;
  NameId name = 0;
  NameId domain = 0;
  RangeKind kind = RangeKind::push_pop;
};

}  // namespace memtoll
