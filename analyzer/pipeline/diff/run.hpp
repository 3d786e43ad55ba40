// One side of a comparison: a report, and what its events show beyond it.
#pragma once
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analyzer/base/histogram.hpp"
#include "analyzer/findings/report.hpp"
#include "analyzer/pipeline/diff/host_waits.hpp"
#include "memtoll/api.hpp"

namespace memtoll {
struct Analysis;
}

namespace memtoll::diff {

// The calls of one kind at one site, whether or not a rule matched them.
struct Calls {
  Site site;
  std::string api;
  ApiRole role = ApiRole::other;
  std::string kernel;
  bool is_copy = false;
  Direction direction = Direction::unknown;
  MemoryKind host_memory = MemoryKind::unknown;
  bool in_loop = false;  // Only in one process's calls. Events::calls merges the phases.
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
  std::uint64_t host_faults = 0;
  Ns blocked = 0;  // Their part of Costs::blocked.
  Ns gpu = 0;
  HostWaits waits;              // Only in one process's calls.
  Interval span;                // Since 1970, by the clock of its host.
  std::set<std::string> rules;  // The rules whose fix would change these calls.
  bool any_rule = false;        // A light recording has seen too little of them to say which rules match.
};

struct Launches {
  double count = 0;
  double time = 0;
};

// What a run or its loop asked of the GPU.
struct Workload {
  std::map<std::string, Launches> kernels;  // By name.
  double copies = 0;
  double waits = 0;
  double bytes = 0;
  double pageable_bytes = 0;

  void add(const Calls& calls);
};

// What only a capture's events can tell. A summary has none of this.
struct Events {
  std::uint64_t processes = 0;
  std::map<std::string, Calls> calls;
  // What each rule matched at each site in each phase, before anything was priced, pooled or dropped as too small.
  std::map<std::string, Finding> matches;
  std::map<std::string, Histogram> latencies;  // By API.
  std::uint64_t untraced_graphs = 0;           // Launches whose copies and kernels have no records.
  std::uint64_t copies_without_calls = 0;
  bool managed_memory = false;
  bool uses_jax = false;
  bool all_allocations = true;  // Allocations were recorded, so no managed memory can have gone unnoticed.
  bool in_windows = false;      // Pauses or a filter cut a process into pieces.
  Ns longest_recorded = 0;      // The CUDA activity of the longest process, within those pieces.
  std::uint64_t working = 0;    // Processes with CUDA events. A launcher such as torchrun has none.
  Workload loop;                // Of the longest loop, which is the one that the report gives.
  Ns longest_loop = 0;
  Ns first_finding = std::numeric_limits<Ns>::max();  // This and `last_event` are since 1970.
  Ns last_event = std::numeric_limits<Ns>::min();

  // Adds one process, and returns that process's calls.
  std::vector<Calls> add(const Analysis& process);
};

struct Run {
  std::string name;  // Its paths, as they were typed.
  Report report;
  std::optional<Events> events;  // Only if every process had them.
  // The reasons why a figure may be too low. Each names all the sources that it may have affected.
  std::vector<NotSeen> gaps;
  Ns active = 0;             // From the first CUDA event to the last. Time in which several processes ran counts once.
  std::vector<Run> repeats;  // Earlier runs of its folder that did the same work. They serve only for timing.
  std::size_t runs_in_folder = 1;

  const Loop* loop() const;  // Null unless it has a loop whose steps took time.
  std::vector<const Run*> with_repeats() const;
  bool is_from_before_phases() const;  // It is a summary of a release that did not look for loops.
};

// `unfiltered` holds the "Not seen" entries from before any filter dropped a process.
Run make_run(std::string name, Report report, Events events, const std::vector<NotSeen>& unfiltered);

inline bool is_in_steps(const Finding& finding) { return finding.phase == Phase::loop && !finding.once; }

std::string detail_of(const Finding& finding, const std::string& key);  // Empty unless it is there, and is text.

}  // namespace memtoll::diff
