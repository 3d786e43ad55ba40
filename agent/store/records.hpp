// The agent's own records of calls and GPU work, which use none of CUPTI's types. Times are absolute, on the clock of
// now().
#pragma once
#include <array>
#include <cstdint>
#include <string_view>

#include "memtoll/api.hpp"
#include "memtoll/events.hpp"
#include "store/file_name.hpp"
#include "store/thread_queue.hpp"

namespace memtoll::agent {

// One for each traced function. It lives as long as the process.
struct Api {
  std::string_view name;  // Without suffixes.
  ApiTraits traits;
};

struct Hint {
  std::int32_t advice;  // CUDA's number, or 0 for a prefetch.
  std::int32_t device;
};

// A later record with the same correlation id replaces an earlier one. That is how a run of polls grows.
struct CallRecord {
  Ns start = 0;
  Ns end = 0;
  const Api* api = nullptr;
  std::uint64_t address = 0;
  std::uint64_t amount = 0;
  union {
    // Set only for a copy that may have host memory on both sides. `address` is then the source.
    std::uint64_t destination = 0;
    Hint hint;
  };
  std::uint64_t gpu_side = 0;  // Of a copy: the other address, where the call says that it is on the GPU.
  std::uint32_t correlation = 0;
  std::uint32_t thread = 0;
  std::uint32_t stream = 0;
  std::uint32_t stack = 0;
  std::int32_t result = 0;
  bool maybe_captured = false;               // The call may have been captured into a CUDA graph.
  Direction direction = Direction::unknown;  // Of a copy, as far as its arguments say.
  bool is_stored = true;                     // It gets a row of its own, which it does not between windows.
  bool is_counted = false;                   // It enters the counts of a light recording.
};
using CallQueue = ThreadQueue<CallRecord, 12 << 20>;

enum class Backing : std::uint8_t { unknown, anonymous, file };

struct PagingRecord {
  std::int64_t minor_faults = 0;
  std::int64_t major_faults = 0;
  Ns cpu = 0;
  Ns system = 0;
  std::int64_t disk_bytes = 0;
  FileName* file = nullptr;  // One reference, owned by whoever takes the record from the queue.
  std::uint32_t correlation = 0;
  Backing backing = Backing::unknown;
  MapMode mode = MapMode::unknown;
};
using PagingQueue = ThreadQueue<PagingRecord, 1 << 20>;

// What a thread did between calls. A later record with the same thread and start replaces an unfinished one.
struct HostRecord {
  Ns start = 0;
  Ns end = 0;
  std::uint32_t thread = 0;
  std::uint32_t stack = 0;
  HostState state = HostState::unknown;
  HostCause cause = HostCause::unknown;
  bool is_finished = false;
};
using HostQueue = ThreadQueue<HostRecord, 1 << 20>;

// The fields that many GPU operations have in common, stored as one row of raw_shape. The struct has no padding, so
// that its bytes can be hashed.
struct OpShape {
  std::int64_t name = 0;  // An id in raw_string, set by the writer.
  OpKind kind = OpKind::kernel;
  Direction direction = Direction::unknown;
  MemoryKind src = MemoryKind::unknown;
  MemoryKind dst = MemoryKind::unknown;
  std::uint32_t device = 0;
  std::uint32_t context = 0;
  std::uint32_t stream = 0;
  std::uint32_t graph = 0;
  std::int32_t src_device = 0;
  std::int32_t dst_device = 0;
  std::array<std::int32_t, 3> grid{};
  std::array<std::int32_t, 3> block{};
  std::int32_t registers = 0;
  std::int32_t static_shared = 0;
  std::int32_t dynamic_shared = 0;
};

struct OpRecord {
  OpShape shape;
  const char* name = nullptr;  // A kernel's name. It is valid as long as the record's buffer.
  Ns start = 0;                // 0 if unknown.
  Ns end = 0;
  std::uint64_t bytes = 0;
  std::uint32_t correlation = 0;
};

struct AllocationRecord {
  Ns time = 0;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::uint32_t correlation = 0;
  std::uint32_t device = 0;
  MemoryKind kind = MemoryKind::unknown;
  bool released = false;
};

struct UmRecord {
  UmKind kind = UmKind::htod;
  Ns start = 0;
  Ns duration = 0;
  std::uint64_t address = 0;
  std::uint64_t value = 0;
  std::int32_t src = kCpu;
  std::int32_t dst = kCpu;
  std::uint32_t flags = 0;
};

// Receives what CUPTI's buffers hold.
class GpuSink {
 public:
  virtual void add(const OpRecord& op) = 0;
  virtual void add(const AllocationRecord& allocation) = 0;
  virtual void add(const UmRecord& event) = 0;
  virtual void add(const CallRecord& call) = 0;  // Only while the agent has no callbacks.

 protected:
  ~GpuSink() = default;
};

}  // namespace memtoll::agent
