// The on/off state of the recording. Options, triggers, `memtoll start` and the C API all control this one switch. Any
// thread may set it, even before CUDA starts, and the latest change wins. The control thread (the agent's flush thread)
// then applies the change. No function here takes a lock.
#pragma once
#include <cstdint>

#include "process/background_thread.hpp"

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

// How far a stop must get before it counts as applied: until nothing new is recorded, or until CUPTI is released too.
enum class Until : std::uint8_t { paused, cupti_is_free };

// Neither function waits for the change to be applied. The controller's own timers use `set`. Everything else uses
// `request`, which also cancels a pending --delay.
Position set(bool on);
Position request(bool on, Until until);

bool is_applied(Position position, Until until);
bool is_recording();

// Makes a request and waits a bounded time for it. Returns whether the recording is then in the requested state.
bool request_and_wait(bool on, Until until);

// Call this once the capture can no longer be written. From then on every start fails, and is_recording() is false.
void refuse_starts();
bool has_refused_a_start();
// Undoes that, for a new capture.
void allow_starts();

// The rest is for the control thread.
bool admit_start();
Position position();
bool was_requested();
bool is_cupti_wanted();
void set_control_thread(BackgroundThread* thread);  // Pass null once the thread has ended.
void publish(Position position, Phase phase);

}  // namespace memtoll::agent::recording_switch
