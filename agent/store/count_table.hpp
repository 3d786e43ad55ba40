// Sums calls that are alike, and stores the sums in raw_count.
#pragma once
#include <compare>
#include <cstdint>
#include <map>
#include <optional>

#include "memtoll/sqlite.hpp"
#include "store/records.hpp"

namespace memtoll::agent {

struct CopyKind {
  Direction direction = Direction::unknown;
  MemoryKind src = MemoryKind::unknown;
  MemoryKind dst = MemoryKind::unknown;

  auto operator<=>(const CopyKind&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm.
};

class CountTable {
 public:
  CountTable(sqlite::Database& database, Ns origin);

  // `copy` is empty for a call that copied nothing.
  void add(const CallRecord& call, std::optional<CopyKind> copy);
  // Writes the sums that have changed. Every few seconds, it also ends them, so that later calls get new rows.
  void flush(Ns now);

 private:
  // Calls that are far larger or slower than the others at their place get rows of their own, so that a rare one shows.
  struct Key {
    std::uint32_t stack = 0;
    const Api* api = nullptr;
    std::int32_t result = 0;
    std::optional<CopyKind> copy;
    bool maybe_captured = false;
    int size_class = 0;
    int time_class = 0;

    auto operator<=>(const Key&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm.
  };
  struct Sums {
    std::int64_t id = 0;
    Ns first = 0;
    Ns last = 0;
    std::uint64_t calls = 0;
    std::uint64_t bytes = 0;
    Ns duration = 0;
    Ns longest = 0;
    bool changed = false;
  };

  Ns origin_;
  sqlite::Statement write_;
  std::map<Key, Sums> open_;
  Ns opened_at_ = 0;
  std::int64_t last_id_ = 0;
};

}  // namespace memtoll::agent
