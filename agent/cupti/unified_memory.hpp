// Turns on CUPTI's unified-memory counters, which it accepts only once the driver has started.
#pragma once
#include <atomic>

#include "cupti/library.hpp"
#include "store/metadata.hpp"

namespace memtoll::agent {

class UnifiedMemoryCounters {
 public:
  UnifiedMemoryCounters(const Cupti& cupti, Metadata& metadata);

  // Enables every kind that CUPTI accepts, and notes its answer for each. If CUPTI is not ready, a later call tries
  // again. Any thread may call it, and none waits for another.
  void try_enable();
  // Enables the counters again after a pause, during which another client may have disabled them.
  void resume();
  // Before CUPTI 13.4 this blocks for 2 s, and any other CUPTI call made in that time blocks too.
  void disable();

 private:
  bool enable();

  const Cupti& cupti_;
  Metadata& metadata_;
  std::atomic<bool> taken_{false};
};

}  // namespace memtoll::agent
