// A bounded wait that needs no lock, for a thread of the program.
#pragma once
#include <unistd.h>

#include "process/clock.hpp"

namespace memtoll::agent {

// Returns whether the condition was met in time.
template <class Condition>
bool wait_until(Ns timeout, Condition&& is_met) {
  constexpr Ns kPollInterval = 200 * kMicrosecond;
  const Ns deadline = read_clock(CLOCK_MONOTONIC) + timeout;
  while (!is_met()) {
    if (read_clock(CLOCK_MONOTONIC) > deadline) return false;
    usleep(kPollInterval / kMicrosecond);
  }
  return true;
}

}  // namespace memtoll::agent
