// One thing that makes the program wait: where it is, how to fix it, and what the fix saves.
#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/loop.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/findings/site.hpp"

namespace memtoll {

// The wall time that a fix is predicted to save.
struct Saving {
  Ns low = 0;
  Ns expected = 0;
  Ns high = 0;

  Saving& operator+=(const Saving& other);
  Saving scaled(double factor) const;
  Saving at_most(Ns limit) const { return {std::min(low, limit), std::min(expected, limit), std::min(high, limit)}; }
};

// A rule's own figures, for programs to read.
using Detail = std::variant<std::int64_t, double, std::string>;
using Details = std::map<std::string, Detail>;

// One process among several.
struct ProcessId {
  std::optional<std::int64_t> rank;
  std::optional<std::int64_t> pid;
};

// How a time differs between processes. For an even number of processes, the median is the lower of the middle two.
struct Spread {
  struct Point {
    Ns time = 0;
    ProcessId who;
  };
  Point least, median, most;
};

// How a finding differs between the processes that have it.
struct FindingSpread {
  Spread blocked;
  Spread held;
  Spread saving;                   // What each process is expected to save for itself.
  std::uint64_t of_processes = 0;  // The number of processes in the whole report.
  std::uint64_t ranks = 0;         // How many ranks have the finding. 0 if the processes have no rank.
  std::uint64_t of_ranks = 0;
  std::string rank_list;  // Such as "0-3, 8". A long one is cut, and ends in "...".
};

// A new member must also be listed in fields.hpp, which does not compile until it is.
struct Finding {
  std::string rule;
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
  Ns blocked = 0;  // How long the calls blocked the host, not counting `waited`.
  Ns waited = 0;   // How long the calls waited for earlier GPU work.
  std::uint32_t processes = 1;
  std::optional<FindingSpread> spread;  // In a report on several processes.
  Interval span;                        // From its first event to its last.
  std::optional<Phase> phase;           // Empty if the program has no loop.
  bool once = false;                    // Its calls do not come again in later steps.

  Site site;
  std::vector<Site> other_sites;         // Places that must be fixed too before the saving comes.
  std::vector<std::string> other_rules;  // The rules that found those places, where they differ from `rule`.
  std::string range;                     // The NVTX range that the calls lie in.

  std::string what;
  std::string why;
  std::string fix;
  std::string price;  // What the fix costs in memory.
  std::string trap;
  Details details;
  Table table;

  std::string library_switch;             // The name of the switch that is its fix, if one is.
  bool no_known_fix = false;              // A library makes the call, and has no known switch for it.
  std::vector<std::string> former_rules;  // The rules under which an earlier release reported the same calls.
  std::optional<Ns> idle_for_input;       // For a finding about the loop's input: how long the GPU idled for it.

  Saving saving;  // In this run, less what the fix costs once.
  std::optional<Saving>
      step_saving;    // In one step of its loop. A long job hardly feels a cost that comes once, so this ignores it.
  Ns step_time = 0;   // The mean step of that loop.
  std::string basis;  // Where the saving's rates come from.
  std::uint64_t steps = 0;     // The number of steps of its loop. 0 if it is in none.
  bool needs_earlier = false;  // Most of its saving comes only once the findings before it are fixed.
  bool suspected = false;      // It rests on a guess, so it ranks last and stays out of the total.

  // `step_saving` if its loop is the program's own, and null otherwise.
  const Saving* main_step_saving() const { return phase == Phase::loop && step_saving ? &*step_saving : nullptr; }
  Ns held() const { return blocked + waited; }
  std::optional<double> step_share() const;  // The expected saving as a share of the step.
  Ns weight() const;                         // The expected saving by which findings are ranked.

  // JSON and summaries hold `library_switch`, `former_rules` and `idle_for_input` among the details.
  Details published_details() const;
  void set_published_details(Details all);
};

}  // namespace memtoll
