// Estimates how fast a program could move its data after a fix, and says where each rate comes from.
#pragma once
#include <cstdint>
#include <optional>
#include <string>

#include "analyzer/model/replay/edits.hpp"
#include "analyzer/model/timeline/timeline.hpp"

namespace memtoll {

// In bytes per second. `low` is the slowest, and so gives the lowest saving.
struct Rate : Estimate<double> {
  std::string source;     // Completes "Pinned copies reach 51 GB/s ...", as in "in this run".
  bool measured = false;  // In this run or by `memtoll doctor`, and not from a data sheet.
};

// True of pinned copies that mostly had the link to themselves. Copies that run both ways at once slow each other.
bool shows_the_links_speed(const Group& group);

BestRates best_rates(const std::vector<Group>& groups);

// The rate of pinned copies on `device`. It comes from the capture, or else from `memtoll doctor`, or else from what
// is known of the link.
Rate pinned_rate(const Trace& trace, const Timeline& timeline, std::int32_t device, Direction direction);

// The rate of pageable copies whose pages are already in memory.
Rate resident_rate(const Trace& trace, const Timeline& timeline, std::int32_t device, Direction direction);

// The rate at which pinned memory can be allocated.
Rate pinning_rate(const Trace& trace, const Timeline& timeline, std::int32_t device);

// The bytes per second that a PCIe link carries in one direction, after line coding.
double pcie_rate(std::int64_t generation, std::int64_t width);

// The rate that large pinned copies should reach on such a link. 0 for a link that does not exist.
Rate nominal_pcie_rate(std::int64_t generation, std::int64_t width);

}  // namespace memtoll
