// What unified memory did in one process: which code stalled, on which addresses, and in what pattern.
#pragma once
#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "analyzer/model/replay/edits.hpp"
#include "analyzer/model/timeline/timeline.hpp"

namespace memtoll::um {

inline constexpr std::uint64_t kPage = 4 << 10;
inline constexpr std::uint64_t kBlock = 2 << 20;  // The driver manages memory in blocks. No migration crosses one.

// A bit for each GPU, and the highest for the CPU.
using Processors = std::uint64_t;
inline constexpr int kCpuBit = 63;
constexpr Processors processor(std::int32_t device) {
  return Processors{1} << (device < 0 ? kCpuBit : std::min(device, kCpuBit - 1));
}

// An accessor is code that waits for pages: a group of GPU operations, or a piece of host code.
using AccessorId = std::uint32_t;
struct Accessor {
  std::int32_t device = kCpu;
  // On a GPU, the operations that were running. For the host, the wait or launch that its code follows.
  GroupId group = kNoGroup;
  std::optional<Location> code;  // The faulting instruction, where the capture names it.
  std::uint64_t passes = 0;      // How many launches, or stretches of host code between launches, touched pages.
  // The time that it really lost, divided by the time that its faults took. The ratio can be below 1, because other
  // warps run during a fault, or above 1, because a fault delays more than its own handling.
  double weight = 1;
  bool compared = false;  // The weight comes from a comparison with launches that did not fault.
};

// A managed allocation. `bytes` is 0 where none is known.
struct Buffer {
  std::uint64_t base = 0;
  std::uint64_t bytes = 0;
  CallId call = 0;
};

enum class Pattern : std::uint8_t {
  rare,       // Pages that a processor faults in once or twice.
  repeated,   // Pages that it faults in again and again, though no other processor's faults take them away.
  thrashing,  // Pages that processors take from each other by faults.
};

struct Tally {
  Interval span{kMaxTime, -kMaxTime};
  Estimate<Ns> stall;
  Ns stall_beside_kernels = 0;  // The part of the host's expected stall that fell while a GPU was at work.
  Ns transfer = 0;
  std::uint64_t migrations = 0;
  std::uint64_t bytes = 0;
  std::uint64_t reloaded = 0;  // The part of `bytes` that had been evicted earlier.
  std::uint64_t distinct = 0;  // Bytes of the pages touched, each counted once.
  std::uint64_t gpu_faults = 0;
  std::uint64_t cpu_faults = 0;
  std::uint64_t writes = 0;      // Fault records that are not known to be reads.
  std::uint64_t visits = 0;      // Blocks, counted once for each pass that touched them.
  std::uint64_t most_moves = 0;  // Migrations of the busiest page, to any processor.
  std::uint64_t first_pass = UINT64_MAX;
  std::uint64_t last_pass = 0;
  std::uint64_t flagged = 0;  // The driver's thrashing records.
  std::uint64_t throttles = 0;
  std::uint64_t remote_maps = 0;
  Ns throttled = 0;
  Processors processors = 0;

  Tally& operator+=(const Tally& other);
  std::uint64_t passes() const { return last_pass < first_pass ? 0 : last_pass - first_pass + 1; }
};

// Neighbouring pages of one allocation.
struct Extent {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  Buffer buffer;
  Tally tally;
  std::optional<AccessorId> filled_by;  // The host code that touched the pages first.
};

struct Extents {
  Tally total;
  std::uint64_t count = 0;
  std::vector<Extent> worst;  // A few, the worst first.

  void add(const Extent& extent);
  void add(const Extents& others);
};

// What one GPU had to evict.
struct Pressure {
  Extents evicted;                      // Its remote maps are those made for lack of room.
  std::map<AccessorId, Ns> evicting;    // How long evictions took, by the accessor that was running.
  std::uint64_t peak_device_bytes = 0;  // The peak of ordinary allocations, which cannot be evicted.
};

struct Activity {
  std::vector<Accessor> accessors;
  std::map<std::pair<AccessorId, Pattern>, Extents> stalls;
  Extents thrashing;  // For all accessors together.
  std::map<std::int32_t, Pressure> pressure;
  std::map<CallId, Site> allocation_sites;  // Of the buffers in the extents above.
  std::uint64_t peak_managed_bytes = 0;     // 0 where allocations are unknown.
  std::uint64_t touched_bytes = 0;
  double migration_rate = 0;  // Bytes per second of large migrations over the host link. 0 if there were none.
};

// Reads the records once in the order of time and twice in the order of addresses, in bounded memory.
Activity analyze_activity(const Trace& trace, const Timeline& timeline);

}  // namespace memtoll::um
