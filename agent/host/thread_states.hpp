// Asks Linux whether another thread of this process is running, and if not, what it waits for.
#pragma once
#include <cstdint>
#include <optional>
#include <string>

#include "host/task_files.hpp"
#include "memtoll/events.hpp"

namespace memtoll::host {

struct StateReading {
  Ns time = 0;
  Ns cpu = 0;  // The thread's CPU time.
  HostState state = HostState::unknown;
  HostCause cause = HostCause::unknown;
  bool stood_still = false;  // The thread has not run at all since the reading before.
  bool is_guess = false;     // Only the next reading can tell whether it has been running or waiting for a core.
};

class ThreadStates {
 public:
  // Call this once on the sampler's thread. It finds out what the system allows, and says what will be missing.
  std::string prepare();
  bool is_readable() const { return has_clocks_ || has_states_; }

  // `before` is the last reading in the same gap between calls. Returns nothing if the thread has ended.
  std::optional<StateReading> read(std::uint32_t thread, const std::optional<StateReading>& before);

  bool has_run_since(std::uint32_t thread, const StateReading& reading) const;

 private:
  char state_letter(std::uint32_t thread);
  void explain_sleep(std::uint32_t thread, bool interruptible, StateReading& reading);

  TaskFiles files_;
  bool has_clocks_ = false;
  bool has_states_ = false;
  bool has_causes_ = false;
};

}  // namespace memtoll::host
