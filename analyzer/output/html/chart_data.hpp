// All that the charts need of one process, in a size that does not grow with its events.
#pragma once
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/output/html/bandwidth.hpp"
#include "analyzer/output/html/heat.hpp"
#include "analyzer/output/html/marks.hpp"
#include "analyzer/output/html/sample.hpp"

namespace memtoll::html {

inline constexpr std::size_t kMostMarks = 120'000;
inline constexpr std::size_t kMostBins = 16'384;

// A finding of one process, before it was merged with those of the others.
struct ProcessFinding {
  std::string cause;  // Equal to the cause_of() of the merged finding.
  std::string what;
  std::optional<Phase> phase;
  bool once = false;
  AddressRange addresses;
  Interval span;
  Interval events;  // From the first of its events to the last.
  std::uint64_t count = 0;
  std::array<std::uint64_t, kCountOf<LaneKind>> count_by_lane{};
  std::optional<std::size_t> card;  // The index of the merged finding on the page.
};

std::string cause_of(const Finding& finding);

struct ChartData {
  ProcessId who;
  std::string host;
  Ns saving = 0;
  Interval span;
  std::vector<Interval> windows;  // When the recorder was on, if it paused.
  std::vector<ProcessFinding> findings;
  std::optional<Loop> loop;
  Reserved typical_step;    // With a margin on each side. Empty without a loop.
  bool shows_idle = false;  // All GPU work has times and is drawn, so the GPU was idle everywhere else.

  std::uint64_t events = 0;
  std::uint64_t ranges_left_out = 0;
  std::vector<Track> tracks;
  std::vector<std::vector<float>> bins;  // For each track, the share of each bin that its events fill.
  std::vector<Ns> anchors;               // The times at which close-ups start. See sample.hpp.
  Sample sample;
  std::map<std::uint32_t, Label> labels;  // Of the sample's marks.

  Bandwidth bandwidth;
  Heat heat;

  // The sample cut down to `room` marks.
  Sample thinned(std::size_t room) const;
};

ChartData chart_data_of(const Analysis& process);

}  // namespace memtoll::html
