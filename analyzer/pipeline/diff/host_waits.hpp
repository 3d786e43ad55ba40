// Counts the times that the host waits for the GPU. A call counts by what it is, and never by how long it took, so a
// program that makes the same calls always has the same count.
#pragma once
#include <cstdint>
#include <vector>

#include "analyzer/findings/report.hpp"

namespace memtoll {
class Trace;
struct Timeline;
}  // namespace memtoll

namespace memtoll::diff {

struct HostWaits {
  std::uint64_t count = 0;
  Ns held = 0;  // The time in those calls.
};

std::vector<HostWaits> host_waits_by_group(const Trace& trace, const Timeline& timeline);

struct WaitBounds {
  std::uint64_t least = 0;
  std::uint64_t most = 0;
};

// What a summary's counts of calls allow. They do not say which copies blocked.
WaitBounds bounds_of_waits(const Report& report);

}  // namespace memtoll::diff
