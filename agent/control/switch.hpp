// The one switch that every means of starting and stopping sets. Any thread may set it, before CUDA starts too, and
// the latest wins. One thread of the agent, the attendant, carries it out. It takes no lock.
#pragma once
#include <cstdint>

#include "process/own_thread.hpp"

namespace memtoll::agent::recording_switch {

struct Position {
  bool on = false;
  std::uint32_t serial = 0;  // Counts the changes.
};

enum class Phase : std::uint8_t {
  recording,
  draining,  // Nothing new is recorded, but the records of earlier GPU work are still to come.
  off,
};

// How far a stop must have got before it counts as carried out.
enum class Until : std::uint8_t { nothing_new, cupti_is_free };

// Neither waits. A request from outside the attendant's timers also cancels the delay.
Position set(bool on);
Position request(bool on, Until until);

bool is_carried_out(Position position, Until until);
bool is_recording();

// Requests, and waits a bounded time. Returns whether the recording is then as asked.
bool turn(bool on, Until until);

// Once nothing can be stored. From then on no start succeeds, and the process does not count as recorded.
void refuse_starts();
bool has_refused_a_start();

// For the attendant.
bool admit_start();
Position position();
bool was_requested();
bool is_cupti_wanted();
void attend(OwnThread* thread);  // Null once it has ended.
void publish(Position followed, Phase phase);

}  // namespace memtoll::agent::recording_switch
