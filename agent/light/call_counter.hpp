// Counts the copies, waits and allocations of a light recording, on the writer thread.
#pragma once
#include <atomic>
#include <optional>
#include <vector>

#include "light/memory_map.hpp"
#include "light/step_length.hpp"
#include "store/count_table.hpp"

namespace memtoll::agent {

// What the writer thread and the flush thread tell each other in a light recording.
struct LightState {
  std::atomic<Ns> step{0};
  std::atomic<Ns> resumed_at{0};
  std::atomic<Ns> reset_at{0};
  std::atomic<bool> is_exiting{false};
};

class CallCounter {
 public:
  CallCounter(sqlite::Database& database, Ns origin, LightState& state) : table_(database, origin), state_(state) {}

  void add(const CallRecord& call) { waiting_.push_back(call); }
  // Stores the counts. Every call that had returned by `drained_at` must have been added. Later ones wait for the next
  // round, unless this is the last, because the call that pinned their memory may still be in another thread's queue.
  void flush(Ns drained_at, bool last);

 private:
  void count(const CallRecord& call);
  std::optional<CopyKind> kind_of(const CallRecord& copy);

  CountTable table_;
  LightState& state_;
  std::optional<MemoryMap> memory_;
  StepLength step_;
  std::vector<CallRecord> waiting_;
};

}  // namespace memtoll::agent
