// Times the steps of two loops against each other.
#pragma once
#include <cstdint>

#include "analyzer/pipeline/diff/change.hpp"
#include "analyzer/pipeline/diff/work.hpp"

namespace memtoll::diff {

// Means over the runs of one side. What is per step is scaled to the work of BEFORE's step.
struct StepSide {
  std::uint64_t steps = 0;  // In all its runs together.
  TimeParts parts;          // Of one step.
  Ns start_up = 0;
  Ns teardown = 0;
  Ns outlier = 0;  // The most that was cut from one run's longest step, where that moved its mean noticeably.
};

struct StepTiming {
  StepWork work;
  StepSide before;
  StepSide after;
  Change change;  // Of one step.
};

// Uses each side's repeats too. All these runs must have a loop.
StepTiming compare_steps(const Run& before, const Run& after, const StepWork& work);

}  // namespace memtoll::diff
