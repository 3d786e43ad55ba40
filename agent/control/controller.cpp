#include "control/controller.hpp"

#include <algorithm>

#include "control/settings.hpp"
#include "host/call_marks.hpp"
#include "nvtx/nvtx.hpp"
#include "process/clock.hpp"
#include "process/facts.hpp"
#include "process/intervals.hpp"

namespace memtoll::agent {
namespace {

// Releasing CUPTI needs a forced flush, which loses the timestamps of GPU work that has not finished. So after a stop
// the controller waits for that work, and for a shorter time if someone has asked for CUPTI to be freed. If nobody has,
// it also keeps CUPTI for a grace period, because a trigger often starts the recording again at once.
constexpr Ns kGracePeriod = kSecond;
constexpr Ns kLongestDrain = 30 * kSecond;
constexpr Ns kLongestUrgentDrain = 2 * kSecond;

void on_profiler_call(bool starts) { recording_switch::request_and_wait(starts, recording_switch::Until::paused); }

}  // namespace

Ns Controller::start() {
  if (const auto delay = settings().delay; delay > 0) {
    delay_end_ = read_clock(CLOCK_MONOTONIC) - process_age().value_or(0) + *delay;
  }
  follow_timers();
  applied_ = recording_switch::position();
  recorder_.choose_light(settings().light);
  const auto listener = settings().trigger_profiler_api ? on_profiler_call : nullptr;
  applied_.on ? recorder_.start(listener) : recorder_.start_paused(listener, settings().pause_explanation());
  const Ns origin = now();
  windows_.begin_at(origin, !applied_.on && !recorder_.refusal());
  if (applied_.on && !recorder_.refusal()) {
    windows_.open(origin);
    enter(Phase::recording);
  }
  recording_switch::publish(applied_, phase_);
  return origin;
}

void Controller::step() {
  follow_timers();
  if (phase_ == Phase::recording && recorder_.was_displaced()) recording_switch::set(false);
  const recording_switch::Position position = recording_switch::position();
  const bool starts = position.on && position.serial != applied_.serial && phase_ != Phase::recording;
  if (starts && recording_switch::admit_start() && recorder_.resume()) {
    windows_.open(now());
    enter(Phase::recording);
  } else if (!position.on && phase_ == Phase::recording) {
    recorder_.pause();
    windows_.close(now());
    enter(Phase::draining);
  } else if (phase_ == Phase::draining && may_release_cupti()) {
    recorder_.release_cupti();
    enter(Phase::off);
  }
  if (schedule_) follow_schedule();
  applied_ = position;
  recording_switch::publish(applied_, phase_);
}

void Controller::follow_timers() {
  if (recording_switch::was_requested()) delay_end_.reset();
  if (delay_end_ && read_clock(CLOCK_MONOTONIC) >= *delay_end_) {
    delay_end_.reset();
    recording_switch::set(true);
  }
  const auto duration = settings().duration;
  if (duration && phase_ == Phase::recording && time_in_phase() >= *duration) recording_switch::set(false);
}

// The schedule stands still while a switch is put off, so that a late window is not cut short.
void Controller::follow_schedule() {
  const auto advance = [this] {
    schedule_->advance(read_clock(CLOCK_REALTIME), recorder_.was_called_in_window(), recorder_.light_state().step);
  };
  // The first window waits for the first call. Until then there is nothing to explain, so the host is not sampled.
  if (in_window_ && recorder_.was_called_in_window()) host::CallMarks::set_traced(true);
  if (schedule_->is_open() == in_window_) advance();
  if (schedule_->is_open() == in_window_) return;
  const std::optional<Ns> time = recorder_.try_to_set_window(!in_window_);
  if (!time) return;
  in_window_ = !in_window_;
  in_window_ ? windows_.open(*time) : windows_.close_until_next(*time);
  nvtx::mute_between_windows(!in_window_);
  if (in_window_) advance();
}

Ns Controller::time_to_next_step() const {
  if (!schedule_) return kFlusherInterval;
  if (schedule_->is_open() != in_window_) return kMillisecond;
  return std::clamp(schedule_->next_change() - read_clock(CLOCK_REALTIME), kMillisecond, kFlusherInterval);
}

void Controller::enter(Phase phase) {
  schedule_.reset();
  in_window_ = true;
  if (recorder_.is_light()) {
    schedule_.emplace(settings().light_window, settings().light_period);
    host::CallMarks::set_traced(false);
  }
  nvtx::mute_between_windows(false);
  phase_ = phase;
  phase_start_ = read_clock(CLOCK_MONOTONIC);
}

bool Controller::may_release_cupti() {
  const bool urgent = recording_switch::is_cupti_wanted();
  if (time_in_phase() >= (urgent ? kLongestUrgentDrain : kLongestDrain)) return true;
  return (urgent || time_in_phase() >= kGracePeriod) && recorder_.try_to_drain();
}

Ns Controller::time_in_phase() const { return read_clock(CLOCK_MONOTONIC) - phase_start_; }

}  // namespace memtoll::agent
