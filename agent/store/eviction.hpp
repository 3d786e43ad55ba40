// Removes the oldest events of a capture, a few at a time, and the shared rows that only they used.
#pragma once
#include <cstdint>
#include <deque>
#include <optional>

#include "memtoll/events.hpp"
#include "memtoll/sqlite.hpp"

namespace memtoll::agent {

// The highest ids of shared rows at a moment when the writer cleared its caches of them. Events stored later refer only
// to higher ids.
struct Generation {
  Ns end = 0;
  std::int64_t string = 0;
  std::int64_t origin = 0;
  std::int64_t shape = 0;
};

// Times count from the capture's origin.
class Eviction {
 public:
  // A step removes at most twice `rows` from each table.
  Eviction(sqlite::Database& database, std::int64_t rows) : database_(database), rows_(rows) {}

  void add(const Generation& generation);

  // Call this inside a transaction. Returns false if nothing is left to remove.
  bool step(Ns now);

  // The sampler's stretches are not counted. If only those have been removed, the result is empty.
  std::optional<std::uint64_t> evicted_events() const {
    return has_evicted_ && evicted_ == 0 ? std::nullopt : std::optional(evicted_);
  }

 private:
  std::optional<Ns> next_cutoff(Ns now);
  void remove_events(Ns now);
  void remove_generation();

  struct Marked {
    Generation generation;
    std::int64_t last_range = 0;  // The highest rowid of raw_nvtx.
  };

  sqlite::Database& database_;
  std::int64_t rows_;
  std::deque<Marked> generations_;
  std::optional<Ns> cutoff_;    // Events up to this time have been removed.
  std::int64_t last_call_ = 0;  // The highest id among the removed calls.
  std::uint64_t evicted_ = 0;
  bool has_evicted_ = false;
};

}  // namespace memtoll::agent
