// The model of one process that rules read and the replay runs: what each call waited for, what each GPU operation
// depends on, and sums by call site.
#pragma once
#include <cstdint>
#include <map>
#include <vector>

#include "analyzer/findings/time_use.hpp"
#include "analyzer/findings/totals.hpp"
#include "analyzer/model/host/host_use.hpp"
#include "analyzer/model/light/whole_run.hpp"
#include "analyzer/model/replay/overhead.hpp"
#include "analyzer/model/sites/locate.hpp"
#include "analyzer/model/timeline/covered_time.hpp"
#include "analyzer/model/timeline/group.hpp"
#include "analyzer/model/timeline/node.hpp"

namespace memtoll {

// The best rates that large transfers reached in this run, in bytes a second. The rules ask for them at every site.
struct BestRates {
  std::map<std::pair<std::int32_t, Direction>, double> pinned;  // By GPU.
  std::map<Direction, double> resident;                         // Pageable copies without page faults.
  double pinning = 0;
};

// A share of some time, from 0 to 1. The two bounds differ where operations have no usable times.
struct BusyShare {
  double least = 0;
  double most = 0;
};

// A kernel of NCCL, in which this process waits for other ranks.
struct Collective {
  std::uint64_t node = 0;  // Its index in the timeline.
  NameId kernel = 0;
  Interval span;
};

inline constexpr std::size_t kMostCollectives = 4096;

extern template class Spool<TimelineNode>;

struct Timeline {
  Spool<TimelineNode> nodes;  // In the order of their start.
  NodeOffset longest_link = 0;
  std::vector<Group> groups;
  std::vector<Location> locations;
  std::vector<Collective> collectives;  // The first kMostCollectives.
  HostUse host;
  RecorderCost recorder;
  BestRates best_rates;
  Totals totals;               // Without unified memory.
  Interval active;             // From the start of the first node to the end of the last.
  Interval issued;             // The span in which the nodes start.
  CoveredTime gpu_busy;        // When any GPU is known to have been busy.
  CoveredTime gpu_maybe_busy;  // `gpu_busy`, plus when work without times may have run. Empty if there is no such work.
  std::vector<Interval> windows;  // When the recorder was on. Empty unless it paused in between.
  Phases phases;
  std::optional<light::WholeRun> whole_run;  // If the timeline holds only the windows of a light recording.
  TimeParts time_parts;                      // Of the loop, or of `active` where there is none.

  // The main loop. Null if there is none, or if a filter has left it out.
  const Loop* loop() const;
  const Location& location(const Group& group) const { return locations[group.location]; }
  // Where a place of the host is. Without a stack, that is the CUDA call which came next.
  const Location& location_of(HostPlaceId place, GroupId next) const {
    return host.places[place].located ? host.places[place].location : location(groups[next]);
  }
  // The main loop, or else all of the CUDA activity.
  Interval judged_span() const { return loop() != nullptr ? loop()->span() : active; }
  // False if the span holds a pause in the recording, or time that a filter left out.
  bool is_recorded(Interval span) const { return recorded_length(span) == span.end - span.start; }
  // The span's length without the pauses in recording, which could otherwise dwarf the recorded time.
  Ns recorded_length(Interval span) const;
  // The recorded length, less the time in which only work without times may have run. Savings come from this time
  // alone.
  Ns timed_length(Interval span) const;
  BusyShare busy_share(Interval span) const;
};

Timeline build_timeline(const Trace& trace);

}  // namespace memtoll
