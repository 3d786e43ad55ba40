// A fix, said in terms that the replay can apply to a timeline.
#pragma once
#include <cstdint>
#include <map>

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

// A new duration in nanoseconds, from the recorded one and the step's bytes.
struct Cost {
  double scale = 1;
  double fixed = 0;
  double per_byte = 0;

  static constexpr Cost nothing() { return {.scale = 0}; }
  static constexpr Cost at_rate(double bytes_a_second, double latency = 0) {
    return {.scale = 0, .fixed = latency, .per_byte = 1e9 / bytes_a_second};
  }
};

// What becomes of a call that held its thread. The last call of a group always keeps its wait: results are needed
// in the end.
enum class Waiting : std::uint8_t {
  keep,
  lag,   // It waits for what the group's previous call would have, as with two buffers used in turn.
  skip,  // It does not wait.
};

// What a fix does to each step of one group.
struct Edit {
  Cost call;  // The call's own time, without its waiting.
  Cost op;
  Waiting waiting = Waiting::keep;
  bool removed = false;     // The call is gone with its operation, so that the GPU's latency for it goes too.
  bool merged = false;      // The copy becomes part of the one before it, and has no latency of its own.
  bool own_stream = false;  // The copy runs beside its stream's other work, a step ahead (HtoD) or behind (DtoH).
  bool keep_first = false;  // The group's first step stays as it was.
  Ns gap_saved = 0;         // Up to this much of the host's time before the call goes with it.
};

struct TimelineEdits {
  std::map<GroupId, Edit> edits;
  Ns cost = 0;  // Paid once, on the critical path. Negative for time won outside any step.
};

}  // namespace memtoll
