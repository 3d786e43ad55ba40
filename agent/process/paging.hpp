// The page faults and disk reads that fall inside a copy call, from the calling thread's own counters.
#pragma once
#include <cstdint>
#include <optional>

#include "store/records.hpp"

namespace memtoll::agent {

// A reading takes system calls, so smaller copies are not measured.
inline constexpr std::uint64_t kMinPagedCopyBytes = 64 << 10;

// Some sandboxes, such as gVisor, always answer zero. This finds out, and turns the readings off there.
bool probe_fault_counters();

// The thread's counters so far.
struct PagingReading {
  PagingRecord counts;
  std::int64_t switches = 0;  // Off the CPU.
};

// Absent where they are not counted.
std::optional<PagingReading> start_paging();

// Queues what they have gained since `start`, for a call that has just returned.
void record_paging(const PagingReading& start, const CallRecord& copy);

}  // namespace memtoll::agent
