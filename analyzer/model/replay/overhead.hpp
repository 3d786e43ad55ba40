// The time that recording adds to each call. The replay subtracts it, or removing a call would seem to save it too.
#pragma once
#include "analyzer/model/replay/edits.hpp"
#include "analyzer/model/timeline/group.hpp"

namespace memtoll {

struct Overhead {
  Ns in_call = 0;
  Ns before_call = 0;  // The callbacks' own time lies outside the call's timestamps.
  Ns on_gpu = 0;       // Between one queued operation and the next.
  double most = 0.5;   // No more than this share of any duration is overhead.

  Ns taken_from(Ns time, Ns overhead) const {
    return time - std::clamp<Ns>(static_cast<Ns>(static_cast<double>(time) * most), 0, overhead);
  }
};

// The defaults are typical. docs/reference/performance.md gives their measurement, under "Cost of one call".
struct RecorderCost {
  bool unknown = false;  // Another tool made the recording.
  Ns launch = 2150;
  Ns async_copy = 1400;
  Ns blocking_copy = 3000;
  Ns wait = 800;
  Ns gpu_copy = 700;

  // The low bound assumes the most overhead, because that leaves the least time for a fix to save.
  Overhead of(const Group& group, Bound bound) const;
};

// What `memtoll doctor` measured on the machine of this capture. Another tool's cost is unknown.
RecorderCost recorder_cost(const Trace& trace);

}  // namespace memtoll
