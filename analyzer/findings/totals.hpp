// Counts and times of a whole run, whether or not a rule found anything.
#pragma once
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "memtoll/events.hpp"

namespace memtoll {

struct CopyTotal {
  std::uint64_t copies = 0;
  std::uint64_t bytes = 0;
};

// Unified-memory totals. An empty value means "not recorded", which differs from 0.
struct UmTotals {
  std::optional<std::uint64_t> htod_bytes, dtoh_bytes, htod_migrations, dtoh_migrations, gpu_faults, cpu_faults;
  std::map<MigrationCause, std::uint64_t> bytes_by_cause;
};

struct Totals {
  CopyTotal all;
  std::array<CopyTotal, kCountOf<Direction>> by_direction{};
  std::map<std::pair<MemoryKind, MemoryKind>, CopyTotal> by_memory_kind;
  std::uint64_t pageable_copies = 0;
  std::uint64_t kernels = 0;
  std::uint64_t memsets = 0;
  std::uint64_t calls = 0;
  UmTotals um;
};

void count_copies(Totals& totals, Direction direction, MemoryKind src, MemoryKind dst, CopyTotal more);
std::uint64_t pageable_bytes(const Totals& totals);

// The number of copies for which it is unknown whether they used pageable memory.
std::uint64_t copies_of_unknown_kind(const Totals& totals);

struct ApiCost {
  std::uint64_t calls = 0;
  Ns own = 0;  // Without waiting for earlier GPU work.
};

struct CopyKind {
  Direction direction = Direction::unknown;
  MemoryKind host_memory = MemoryKind::unknown;  // Known for HtoD and DtoH only.
  std::uint64_t size_class = 0;  // 0, or a power of two: at least this many bytes, and under twice that.

  bool operator==(const CopyKind&) const = default;
  bool operator<(const CopyKind& other) const;
};

struct CopyCost {
  std::uint64_t copies = 0;  // Those with a usable time.
  std::uint64_t bytes = 0;
  Ns gpu = 0;
};

// Sums over all threads and processes, whether or not a rule found anything. They are not wall time.
struct Costs {
  Ns blocked = 0;       // Time in copy calls and in waits for copies, not counting waits for earlier GPU work.
  Ns most_blocked = 0;  // The largest `blocked` of any one process.
  std::uint64_t pageable_bytes = 0;
  std::map<std::string, ApiCost> apis;
  std::map<CopyKind, CopyCost> copies;

  Costs& operator+=(const Costs& other);
};

}  // namespace memtoll
