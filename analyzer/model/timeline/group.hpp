// A group is a set of timeline nodes that are alike. Rules inspect and edit whole groups.
#pragma once
#include <cstdint>
#include <limits>
#include <optional>

#include "analyzer/model/timeline/footprint.hpp"
#include "analyzer/model/timeline/node.hpp"
#include "analyzer/trace/trace.hpp"
#include "memtoll/api.hpp"

namespace memtoll {

inline constexpr GroupId kNoGroup = std::numeric_limits<GroupId>::max();

inline constexpr std::uint8_t kNoLoop = std::numeric_limits<std::uint8_t>::max();

// Up to this size, a PCIe copy's fixed cost of a few microseconds is about as large as its transfer, or larger.
inline constexpr std::uint64_t kSmallCopy = 256 << 10;

// Nodes with the same key form a group. One fix changes all of them in the same way.
struct GroupKey {
  std::uint32_t location = 0;
  NameId api = 0;
  NameId kernel = 0;
  std::int32_t device = 0;
  // For a wait straight after a copy, or the first wait after a download: the group of that copy.
  GroupId follows = kNoGroup;
  std::optional<Phase> phase;
  std::uint8_t loop = kNoLoop;  // An index into Phases::loops.
  OpKind kind = OpKind::kernel;
  bool has_op = false;
  Direction direction = Direction::unknown;
  MemoryKind host_memory = MemoryKind::unknown;
  bool small = false;     // A copy of at most kSmallCopy bytes.
  bool in_burst = false;  // A small copy straight after another one that goes the same way.
  bool faulted = false;   // Host page faults or disk reads fell inside the call.
  bool in_graph = false;
  bool captured = false;      // A copy in a graph, whose location is the call that captured it and not the launch.
  bool background = false;    // A filter left it out.
  bool untimed_wait = false;  // As in TimelineNode. No fix changes such a group, so it enters no saving.

  bool operator==(const GroupKey&) const = default;
  bool is_copy() const { return has_op && kind == OpKind::copy; }
  bool crosses_link() const { return direction == Direction::htod || direction == Direction::dtoh; }
};

// Sums over the calls whose host counters were read.
struct PagingSums {
  std::uint64_t calls = 0;
  std::uint64_t bytes = 0;
  std::uint64_t minor_faults = 0;
  std::uint64_t major_faults = 0;
  std::uint64_t disk_bytes = 0;
  Ns system = 0;
  Ns off_cpu = 0;
  NameId file = 0;
  bool anonymous = false;
  MapMode mode = MapMode::unknown;  // Of `file`.
};

struct Sums {
  std::uint64_t count = 0;  // The number of nodes.
  std::uint64_t calls = 0;
  std::uint64_t blocking_calls = 0;  // Calls that blocked their thread.
  std::uint64_t lags = 0;            // Blocking calls that returned while later kernels were still running.
  std::uint64_t bytes = 0;
  std::uint64_t largest = 0;
  Ns own = 0;        // The host's time in the calls, without `waited`.
  Ns waited = 0;     // The host's time waiting for earlier GPU work.
  Ns queued = 0;     // The part of `own` in which they queued up in the driver, behind other threads' calls.
  Ns gpu = 0;        // The duration of their GPU operations.
  Ns computing = 0;  // The part of `gpu` in which no earlier kernel was still running, so that no moment counts twice.
  Ns beside_kernels = 0;    // The part of a copy's GPU time in which a kernel ran too.
  Ns beside_other_way = 0;  // The part in which a copy ran in the other direction.
  Interval span;
  PagingSums paging;

  Sums& operator+=(const Sums& other);
  std::uint64_t mean_bytes() const { return count == 0 ? 0 : bytes / count; }
};

struct Group : GroupKey {
  ApiTraits traits;
  Sums sums;
  std::uint32_t stream = 0;  // Of its first operation.
  StackId stack = 0;         // Of its first call.
  NameId range = 0;          // The NVTX range that most of its calls lie in.
  GroupId owner = kNoGroup;  // For a wait that only serves a copy before or after it: the group of that copy.
  // Its calls come again in later steps. If not, they happen once, however many they are, as when a model is loaded.
  bool repeats = false;
  bool collective = false;        // A kernel of NCCL.
  bool awaited_in_place = false;  // The line that makes this copy also waits for it, as frameworks do.
  Footprint footprint;            // The host memory of a copy.
};

// True of a kernel of NCCL, by its demangled name.
bool is_collective(std::string_view kernel);

// Where a program has no loop, all of it counts.
inline bool in_main_loop(const Group& group) { return group.phase.value_or(Phase::loop) == Phase::loop; }

}  // namespace memtoll
