#pragma once
#include <array>
#include <cstdint>
#include <unordered_map>
#include <unordered_set>

#include "analyzer/model/timeline/occupancy.hpp"

namespace memtoll {

// Tracks work in a stream whose duration the capture does not give: operations without usable times, and stalls such as
// host functions. A node that waited behind such work looks slow for no reason. It gets `untimed_wait`, which keeps
// it out of all savings.
class UntimedWork {
 public:
  explicit UntimedWork(Occupancy& occupancy) : occupancy_(occupancy) {}

  // Sets `after_untimed` and `untimed_wait`. Call it after DependencyBuilder::link(), with the same `shape`.
  void mark(TimelineNode& node, const Call& call, ApiTraits api, const Shape* shape);
  // Records an operation without times that is not the first of its call. Such an operation gets no node.
  void add_to_last_call(const Call& call, const Shape& shape) { open(shape, call.start); }
  void finish(Ns end);

 private:
  // The operations without times in one stream that are not yet known to have ended.
  struct Unfinished {
    Ns queued = 0;  // When the first of them was queued.
    std::uint8_t gpu = 0;
  };
  struct Thread {
    // The stream of its latest operation. A call that names no stream is assumed to mean this one.
    std::uint32_t stream = 0;
    bool after_untimed_wait = false;
  };

  void open(const Shape& shape, Ns queued);
  void close(std::uint32_t stream, Ns ended_by);
  bool may_wait_for_operations(const TimelineNode& node, ApiTraits api, std::uint32_t stream) const;
  void close_what_has_ended(const TimelineNode& node, ApiTraits api, std::uint32_t stream);
  bool waited_for_stall(const TimelineNode& node, ApiTraits api, std::uint32_t stream);

  Occupancy& occupancy_;
  std::unordered_map<std::uint32_t, Unfinished> unfinished_;  // By stream.
  std::unordered_set<std::uint32_t> stalled_;
  std::uint64_t nodes_since_queued_ = 0;
  std::array<Thread, kMaxThreads> threads_;
};

}  // namespace memtoll
