// The clock that CUPTI stamps its records with. It works before CUDA starts, and in a forked child.
#pragma once
#include <ctime>

#include "memtoll/events.hpp"

namespace memtoll::agent {

Ns read_clock(clockid_t clock);

// An absolute time on CUPTI's clock. The writer subtracts the capture's origin.
Ns now();

// Makes `now` use the system clock that is closest to `cupti_time`, a timestamp that CUPTI has just returned.
void match_clock(Ns cupti_time);

}  // namespace memtoll::agent
