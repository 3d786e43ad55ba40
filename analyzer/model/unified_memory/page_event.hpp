// Unified-memory records, with CUPTI's overloaded fields taken apart.
#pragma once
#include <cstdint>
#include <optional>
#include <utility>

#include "analyzer/model/unified_memory/activity.hpp"

namespace memtoll::um {

enum class Action : std::uint8_t {
  fault,
  demand,    // A migration for a fault, or one of the neighbours that the driver guessed would be needed next.
  planned,   // A migration that no fault waits for: the program's prefetch, or one by access counters.
  eviction,  // A migration to make room.
  flagged,   // The driver found the pages thrashing.
  throttle,  // It held a processor back for that.
  pinned,    // It mapped the pages remotely for that.
  no_room,   // It mapped them remotely because the GPU was full.
};

struct PageEvent {
  Interval time;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;   // At least 1.
  std::uint64_t faults = 0;  // Of a fault record.
  Processors processors = 0;
  std::int32_t from = kCpu;  // Of a migration.
  std::int32_t to = kCpu;    // Who wanted the pages. For an eviction, the CPU.
  Action action = Action::fault;
  bool only_reads = false;  // Of a fault.

  Buffer buffer;
  std::uint64_t lifetime = 0;  // Tells apart the allocations that have had one address.
  AccessorId accessor = 0;
  std::uint64_t pass = 0;  // Counts that actor's passes from 1.
  Estimate<Ns> stall;      // What this record adds to its actor's stall.
  bool beside_kernel = false;

  bool moves() const { return action == Action::demand || action == Action::planned || action == Action::eviction; }
};

// Touches in one cell share their pages' history.
struct Cell {
  auto operator()(const PageEvent& touch) const { return std::pair(touch.address / kBlock, touch.lifetime); }
};
using PageEvents = Sorter<PageEvent, Cell>;

MigrationCause cause_of(const UmEvent& migration);

// Sets the fields up to `only_reads`. Empty for a record that tells of no trouble, such as a mapping made on advice.
std::optional<PageEvent> decode(const UmEvent& event);

}  // namespace memtoll::um
