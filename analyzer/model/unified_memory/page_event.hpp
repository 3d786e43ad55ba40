// Decodes CUPTI's unified-memory records, whose fields mean different things for each kind of record.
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
  throttle,  // The driver held a processor back because of thrashing.
  mapped_for_thrashing,  // The driver mapped the pages remotely because of thrashing.
  no_room,               // The driver mapped the pages remotely because the GPU was full.
};

struct PageEvent {
  Interval time;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;   // At least 1.
  std::uint64_t faults = 0;  // Of a fault record.
  Processors processors = 0;
  std::int32_t from = kCpu;  // Of a migration.
  std::int32_t to = kCpu;    // The processor that wanted the pages. For an eviction, the CPU.
  Action action = Action::fault;
  bool only_reads = false;  // Of a fault.

  Buffer buffer;
  std::uint64_t lifetime = 0;  // Tells apart allocations that had the same address at different times.
  AccessorId accessor = 0;
  std::uint64_t pass = 0;  // Counts that accessor's passes from 1.
  Estimate<Ns> stall;      // What this record adds to its accessor's stall.
  bool beside_kernel = false;

  bool moves() const { return action == Action::demand || action == Action::planned || action == Action::eviction; }
};

// Sorts page events by block and allocation. Events with the same key share their pages' history.
struct BlockKey {
  auto operator()(const PageEvent& page_event) const {
    return std::pair(page_event.address / kBlock, page_event.lifetime);
  }
};
using PageEvents = Sorter<PageEvent, BlockKey>;

MigrationCause cause_of(const UmEvent& migration);

// Sets the fields up to `only_reads`. Returns nothing for a harmless record, such as a mapping made on advice.
std::optional<PageEvent> decode(const UmEvent& event);

}  // namespace memtoll::um
