// Compares the counts of a light recording with its windows, to tell what each part of the windows stands for.
#pragma once
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/findings/totals.hpp"
#include "analyzer/model/timeline/node.hpp"
#include "analyzer/trace/trace.hpp"
#include "memtoll/api.hpp"

namespace memtoll {
class Locator;
class OrderedEvents;
struct Timeline;
}  // namespace memtoll

namespace memtoll::light {

// The calls of one kind at one place, counted over the whole run. Times are real ones.
struct CountedCalls {
  std::uint32_t location = 0;  // An index into Timeline::locations.
  NameId api = 0;
  bool is_copy = false;
  Direction direction = Direction::unknown;
  MemoryKind host_memory = MemoryKind::unknown;
  bool small = false;  // Copies of at most kSmallCopy bytes.
  std::optional<Phase> phase;
  bool is_rare = false;   // No window has a call there that is nearly as large and as slow.
  bool is_known = false;  // A window has some call there.

  ApiRole role = ApiRole::other;
  std::uint64_t calls = 0;
  std::uint64_t bytes = 0;
  Ns held = 0;
  Ns longest = 0;
  Interval span;
};

// How many times more the whole run has than the windows.
struct Scale {
  double calls = 1;
  double bytes = 1;
};

// A scale of 1 leaves even the largest value exact.
inline Ns times(Ns time, double scale) { return scale == 1 ? time : to_ns(scale * static_cast<double>(time)); }
inline std::uint64_t times(std::uint64_t count, double scale) {
  return scale == 1 ? count : to_ns(scale * static_cast<double>(count) + 0.5);
}

struct WholeRun {
  std::vector<CountedCalls> calls;
  std::vector<std::optional<Scale>> groups;  // By GroupId. Empty for a group whose calls are not counted.
  double steps = 1;                          // The scale of the loop's steps. It is 1 where there is no loop.
  Interval active;                           // These two are in real time.
  Interval loop;
  Totals totals;                     // Of the calls and copies that were counted.
  std::uint64_t maybe_captured = 0;  // Copies that are in no total, because they may have gone into a graph.
  std::uint64_t graph_launches = 0;
};

WholeRun whole_run_of(const OrderedEvents& events, const Timeline& timeline, Locator& locator);

// The scale of the calls behind a finding. Groups count by the time that they held the host.
Scale scale_of(const Timeline& timeline, std::span<const GroupId> groups, std::optional<Phase> phase);
Scale scale_of(const Timeline& timeline, GroupId group);

}  // namespace memtoll::light
