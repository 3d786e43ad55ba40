// Describes a fix as edits that the replay can apply to a timeline.
#pragma once
#include <cstdint>
#include <map>
#include <set>

#include "analyzer/model/timeline/node.hpp"

namespace memtoll {

enum class Bound : std::uint8_t { low, expected, high };
inline constexpr Bound kBounds[] = {Bound::low, Bound::expected, Bound::high};

template <class T>
struct Estimate {
  T low{};
  T expected{};
  T high{};

  T& operator[](Bound bound) { return bound == Bound::low ? low : bound == Bound::high ? high : expected; }
  const T& operator[](Bound bound) const { return bound == Bound::low ? low : bound == Bound::high ? high : expected; }
};

// Gives a new duration in nanoseconds: scale * recorded duration + fixed + per_byte * the node's bytes.
struct Cost {
  double scale = 1;
  double fixed = 0;
  double per_byte = 0;

  static constexpr Cost nothing() { return {.scale = 0}; }
  static constexpr Cost at_rate(double bytes_a_second, double latency = 0) {
    return {.scale = 0, .fixed = latency, .per_byte = 1e9 / bytes_a_second};
  }
};

// What a fix does to a call that blocked its thread. The last call of a group always keeps its wait, because the
// program needs the results in the end.
enum class Waiting : std::uint8_t {
  keep,
  lag,   // It waits only for the work of the group's previous call, as with double buffering.
  skip,  // It does not wait.
};

// What a fix does to each node of one group.
struct Edit {
  Cost call;  // The call's own time, without its waiting.
  Cost op;
  Waiting waiting = Waiting::keep;
  bool removed = false;     // The call and its operation are removed, and so is the GPU's latency for them.
  bool merged = false;      // The copy becomes part of the one before it, and has no latency of its own.
  bool own_stream = false;  // The copy overlaps its stream's other work, one step early (HtoD) or late (DtoH).
  bool pinned = false;      // The copy no longer queues up behind other threads' pageable copies.
  bool keep_first = false;  // The group's first node is not edited.
  Ns gap_saved = 0;         // Up to this much of the host's time before the call is saved too.
};

struct TimelineEdits {
  std::map<GroupId, Edit> by_group;
  // Up to this much of the host's time before each call of a group is saved. Another fix can change the calls.
  std::map<GroupId, Ns> gaps;
  // The places of the host, by HostPlaceId, where what the loop waits for is now ready, but for the first time.
  std::set<std::uint32_t> ready;
  Ns cost = 0;  // A one-time cost on the critical path. It is negative for time that is saved outside any node.

  bool changes_host() const { return !gaps.empty() || !ready.empty(); }
};

}  // namespace memtoll
