// A program's loops, and the phases into which its main loop divides a run.
#pragma once
#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "analyzer/base/arithmetic.hpp"

namespace memtoll {

enum class Phase : std::uint8_t { start_up, loop, teardown };
constexpr auto words_of(Phase /*tag*/) { return std::array{"start-up", "loop", "teardown"}; }

// One level of a loop. For an inner level, the figures cover all steps of the level around it.
struct LoopLevel {
  std::uint64_t steps = 0;
  Ns median_step = 0;
  Ns start = 0;
  Ns duration = 0;
};

// A step lasts until the next one begins. A step that the host queues ahead begins when the GPU gets to it.
struct Loop : LoopLevel {
  std::vector<LoopLevel> inner;  // Each lies inside the one before it.
  Interval issued;               // The calls that start in this span belong to the loop.
  Interval typical_step;         // A step that took the median time.
  Ns longest_step = 0;
  Ns paused = 0;  // The part of `duration` in which the recorder was off. No step's time includes it.
  // The time of each step, in order. A long loop has one entry for every `steps_in_each` steps, with their mean.
  std::vector<Ns> step_times;
  std::uint64_t steps_in_each = 1;

  Interval span() const { return {start, start + duration}; }
  Ns recorded_time() const { return duration - paused; }
  Ns mean_step() const { return steps == 0 ? 0 : recorded_time() / static_cast<Ns>(steps); }
};

struct Phases {
  std::vector<Loop> loops;          // They do not overlap. Start-up and teardown can have loops of their own.
  std::optional<std::size_t> main;  // The index of the program's loop. Without one there are no phases.

  const Loop* main_loop() const { return main ? &loops[*main] : nullptr; }

  // The phase of a call that starts at this time.
  std::optional<Phase> phase_at(Ns time) const {
    if (!main) return std::nullopt;
    const Interval issued = loops[*main].issued;
    return time < issued.start ? Phase::start_up : time < issued.end ? Phase::loop : Phase::teardown;
  }
};

}  // namespace memtoll
