// Starts and stops the recorder to match the recording switch, and sets the switch when --delay or --duration runs out.
#pragma once
#include <optional>

#include "control/switch.hpp"
#include "cupti/recorder.hpp"
#include "light/window_schedule.hpp"
#include "store/windows.hpp"

namespace memtoll::agent {

// After `start`, only the flush thread uses the controller. So two threads never turn CUPTI on or off at once, and if
// CUPTI hangs, the program waits only for a bounded time.
class Controller {
 public:
  Controller(Recorder& recorder, Windows& windows) : recorder_(recorder), windows_(windows) {}

  // Call this while the CUDA driver starts. Returns the capture's time origin.
  Ns start();
  void step();
  // How long the flush thread may sleep before the next `step`.
  Ns time_to_next_step() const;

 private:
  using Phase = recording_switch::Phase;

  void follow_timers();
  void follow_schedule();
  void enter(Phase phase);
  bool may_release_cupti();
  Ns time_in_phase() const;

  Recorder& recorder_;
  Windows& windows_;
  recording_switch::Position applied_;
  Phase phase_ = Phase::off;
  Ns phase_start_ = 0;  // This time and `delay_end_` are on the monotonic clock.
  std::optional<Ns> delay_end_;
  std::optional<WindowSchedule> schedule_;  // While a light recording runs.
  bool in_window_ = true;
};

}  // namespace memtoll::agent
