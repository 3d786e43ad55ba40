// Finds the dependencies between the nodes of a timeline.
#pragma once
#include <array>
#include <cstdint>
#include <deque>
#include <unordered_map>
#include <vector>

#include "analyzer/model/timeline/node.hpp"
#include "analyzer/trace/trace.hpp"
#include "memtoll/api.hpp"

namespace memtoll {

// Whether CUDA promises that a call returns only after the earlier work of its operation's stream has ended.
bool blocks_by_contract(ApiTraits api, const Shape& shape, std::uint64_t bytes);

// Whether a call other than a synchronization may wait for all of its GPU's work.
constexpr bool waits_implicitly(ApiTraits api) {
  return (api.role == ApiRole::free && !api.async) || api.role == ApiRole::unpin;
}

// Works out which earlier nodes each node depends on, and how long its call waited. It uses CUDA's ordering rules where
// the capture names the stream or event, and the recorded times where it does not.
class DependencyBuilder {
 public:
  explicit DependencyBuilder(const Trace& trace);

  // Nodes must come in order, with their times and thread set. `shape` describes the node's operation, even one without
  // times. It is null if there is no operation.
  void link(TimelineNode& node, const Call& call, ApiTraits api, const Shape* shape);

 private:
  // A node, and the time at which it and all earlier nodes of its stream had ended.
  struct Mark {
    std::uint64_t index = 0;  // Counts from 1. 0 means no node.
    Ns done = -kMaxTime;
  };
  enum Engine : std::uint8_t { inbound, outbound, compute, kEngines };
  struct SmallKernel {
    Mark mark;
    const Shape* shape = nullptr;
  };
  struct Gpu {
    std::array<Mark, kEngines> engines;
    std::uint64_t multiprocessors = 0;
    Mark large;                      // The last operation that the next small kernel cannot run beside.
    std::vector<SmallKernel> small;  // Each stream's last kernel since then, the newest last.
    Mark latest;
    Mark awaited;  // The event that all streams of its context were last told to wait for.
  };

  void link_op(TimelineNode& node, const Shape& shape);
  static Mark make_room(Gpu& gpu, const Shape& shape, const Mark& own);
  Ns time_in_line(const TimelineNode& node, const Shape& shape);
  void hold_for_op(TimelineNode& node, ApiTraits api, const Shape& shape) const;
  void link_wait(TimelineNode& node, const Call& call, ApiRole role);
  void link_implicit_wait(TimelineNode& node) const;
  void link_stream_wait(TimelineNode& node, const Call& call, ApiTraits api);

  NodeOffset follow(TimelineNode& node, const Mark& mark) const;
  Mark last_ended_by(Ns time) const;

  std::uint64_t index_ = 0;
  std::unordered_map<std::uint32_t, Mark> streams_;
  std::unordered_map<std::uint64_t, Mark> events_;
  std::array<Gpu, kMaxGpus> gpus_;
  std::array<std::uint8_t, kMaxThreads> gpu_of_thread_{};
  struct {
    std::uint16_t thread = 0;
    Ns end = -kMaxTime;
  } last_pageable_;                    // The last call that copied pageable memory.
  Ns other_pageable_end_ = -kMaxTime;  // The end of such calls before that thread's turn.
  std::deque<Mark> pending_;           // Operations that have not ended yet, sorted by their end.
};

}  // namespace memtoll
