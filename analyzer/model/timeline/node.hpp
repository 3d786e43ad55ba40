// The element of a timeline.
#pragma once
#include <algorithm>
#include <cstdint>
#include <limits>

#include "analyzer/trace/records.hpp"

namespace memtoll {

using GroupId = std::uint32_t;

// The distance back to an earlier node, counted in nodes. 0 means that there is no such node.
using NodeOffset = std::uint32_t;

// Dependencies reach no further back than this. Older work is assumed to have finished.
inline constexpr NodeOffset kMaxNodeOffset = (1U << 17) - 1;

// Beyond these, threads and GPUs share an index.
inline constexpr std::uint32_t kMaxThreads = 512;
inline constexpr std::uint32_t kMaxGpus = 64;

// How a call blocked its thread.
enum class BlockKind : std::uint8_t {
  none,    // It did not block: it only queued its work, or needed no GPU.
  stream,  // It blocked until the nodes that it depends on were done, and then for its own work.
  device,  // It blocked until all of the GPU's work was done.
};

// A duration that is known only from samples. It keeps whole microseconds, up to 71 minutes, so that nodes stay small.
class RoughTime {
 public:
  RoughTime() = default;
  explicit RoughTime(Ns time)
      : microseconds_(static_cast<std::uint32_t>(
            std::clamp<Ns>(time / kMicrosecond, 0, std::numeric_limits<std::uint32_t>::max()))) {}
  Ns ns() const { return Ns{microseconds_} * kMicrosecond; }

 private:
  std::uint32_t microseconds_ = 0;
};

// One call, one GPU operation, or both, with the earlier nodes that it depends on.
struct TimelineNode {
  Ns start = 0;  // The call's start and end. Without a call, both are the operation's start.
  Ns end = 0;
  Ns op_start = 0;
  Ns op_end = 0;
  Ns ready = 0;   // When the GPU work that it depends on had ended.
  Ns waited = 0;  // The part of the call spent waiting for earlier GPU work, a full queue or another thread's call.
  Ns gap = 0;     // Host time since the thread's last call.
  // How long its kernel overlapped the kernel of `after_engine`. The replay allows no more overlap than this.
  Ns shared = 0;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  RoughTime queued;  // The part of `waited` in which it queued up in the driver, behind other threads' calls.
  GroupId group = 0;
  ShapeId shape = 0;  // 0 without an operation.
  NameId range = 0;
  RoughTime work;               // The part of `gap` in which its thread was seen to work.
  RoughTime paced;              // The part of `gap` that belongs to `pace`.
  NodeOffset after_stream = 0;  // The previous node in its stream, or the node that a wait is for.
  NodeOffset after_engine = 0;  // The last user of its copy engine or of the multiprocessors.
  NodeOffset after_other = 0;   // A node of another stream that it depends on, through an event or an implicit wait.
  std::uint16_t thread = 0;     // A dense index below kMaxThreads.
  std::uint16_t pace = 0;       // An index into HostUse::paces.
  std::uint8_t gpu = 0;         // A dense index.
  BlockKind blocking = BlockKind::none;
  bool has_call : 1 = false;   // False also for the second and later operations of one call.
  bool continues : 1 = false;  // It is such a later operation.
  bool lags : 1 = false;       // A wait for earlier work only, with later kernels still running, as in a pipeline.
  bool waited_for_threads : 1 = false;  // Its thread seems to have waited for other threads.
  bool restarts_pace : 1 = false;       // Its `pace` begins anew here, as a loader's does with each epoch.
  // Its operation has no usable time, and is assumed to follow all earlier work of its GPU.
  bool queues_untimed : 1 = false;
  bool after_untimed : 1 = false;  // Such an operation may still have been running when this node began.
  bool untimed_wait : 1 = false;   // Its duration may depend on work that has no times. See UntimedWork.

  bool has_op() const { return shape != 0; }
  Ns own() const { return end - start - waited; }
  Ns op_duration() const { return op_end - op_start; }
};

}  // namespace memtoll
