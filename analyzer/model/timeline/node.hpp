#pragma once
#include <cstdint>

#include "analyzer/trace/records.hpp"

namespace memtoll {

using GroupId = std::uint32_t;

// How many steps earlier something lies. 0 means that there is no such step.
using NodeOffset = std::uint32_t;

// Links reach no further. Work so long ago is taken as finished.
inline constexpr NodeOffset kMaxNodeOffset = (1U << 17) - 1;

// Beyond these, threads and GPUs share an index.
inline constexpr std::uint32_t kMaxThreads = 512;
inline constexpr std::uint32_t kMaxGpus = 64;

// How a call held its thread.
enum class BlockKind : std::uint8_t {
  none,    // It queued its work, or needs no GPU.
  stream,  // Until the steps that it follows were done, and then for its own work.
  device,  // Until all the GPU's work was done.
};

// One call, one GPU operation, or both, with what it had to follow.
struct TimelineNode {
  Ns start = 0;  // Of the call. Without one, both are the operation's start.
  Ns end = 0;
  Ns op_start = 0;
  Ns op_end = 0;
  Ns ready = 0;   // When the GPU work that it follows had ended.
  Ns waited = 0;  // The part of the call spent waiting for earlier GPU work, or for room in a full queue.
  Ns gap = 0;     // Host time since the thread's last call.
  Ns shared = 0;  // How long its kernel ran beside the one of `after_engine`. The replay lets them share no longer.
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  GroupId group = 0;
  ShapeId shape = 0;  // 0 without an operation.
  NameId range = 0;
  std::uint32_t thread = 0;     // A dense index below kMaxThreads.
  NodeOffset after_stream = 0;  // The step before it in its stream, or the one that a wait is for.
  NodeOffset after_engine = 0;  // The last user of its copy engine or of the multiprocessors.
  NodeOffset after_other = 0;   // A step of another stream, by an event or an implicit wait.
  std::uint8_t gpu = 0;         // A dense index.
  BlockKind hold = BlockKind::none;
  bool has_call : 1 = false;        // False also for the second and later operations of one call.
  bool continues : 1 = false;       // It is such a later operation.
  bool lags : 1 = false;            // A wait for earlier work only, with later kernels still running, as in a pipeline.
  bool woken : 1 = false;           // Its thread seems to have waited for other threads.
  bool queues_untimed : 1 = false;  // Its operation has no usable time. It follows all that its GPU had been given.
  bool after_untimed : 1 = false;   // Such an operation may still have been running when this step began.
  bool unpriced : 1 = false;        // Its duration may depend on work that has no times. See UntimedWork.

  bool has_op() const { return shape != 0; }
  Ns own() const { return end - start - waited; }
  Ns op_duration() const { return op_end - op_start; }
};

}  // namespace memtoll
