// Measures the page faults and disk reads during a copy call, using the calling thread's own counters.
#pragma once
#include <cstdint>
#include <optional>

#include "store/records.hpp"

namespace memtoll::agent {

// A reading takes system calls, so smaller copies are not measured.
inline constexpr std::uint64_t kMinPagedCopyBytes = 64 << 10;

// Some sandboxes, such as gVisor, always report zero page faults. This detects them, turns the readings off, and
// returns false.
bool probe_fault_counters();

// The thread's counters so far.
struct PagingReading {
  PagingRecord counts;
  std::int64_t switches = 0;  // Context switches, voluntary or not.
};

// Returns nothing on a system that does not count page faults.
std::optional<PagingReading> start_paging();

// Queues the increase in the counters since `start`, for a copy call that has just returned.
void record_paging(const PagingReading& start, const CallRecord& copy);

}  // namespace memtoll::agent
