#include "control/controller.hpp"

#include "control/settings.hpp"
#include "process/clock.hpp"
#include "process/facts.hpp"

namespace memtoll::agent {
namespace {

// A forced flush takes the times from GPU work that has not finished, so it waits for that work. When somebody has
// asked for CUPTI, it waits less long. Otherwise it lingers, since a trigger often comes again at once.
constexpr Ns kLinger = kSecond;
constexpr Ns kLongestDrain = 30 * kSecond;
constexpr Ns kLongestHurriedDrain = 2 * kSecond;

void on_profiler_call(bool starts) { recording_switch::turn(starts, recording_switch::Until::nothing_new); }

}  // namespace

Ns Controller::start() {
  if (const auto delay = settings().delay; delay > 0) {
    delay_end_ = read_clock(CLOCK_MONOTONIC) - process_age().value_or(0) + *delay;
  }
  follow_timers();
  followed_ = recording_switch::position();
  const auto listener = settings().trigger_profiler_api ? on_profiler_call : nullptr;
  followed_.on ? recorder_.start(listener) : recorder_.start_paused(listener, settings().awaited());
  const Ns origin = now();
  windows_.begin_at(origin, !followed_.on && !recorder_.refusal());
  if (followed_.on && !recorder_.refusal()) {
    windows_.open(origin);
    enter(Phase::recording);
  }
  recording_switch::publish(followed_, phase_);
  return origin;
}

void Controller::step() {
  follow_timers();
  if (phase_ == Phase::recording && recorder_.was_displaced()) recording_switch::set(false);
  const recording_switch::Position position = recording_switch::position();
  const bool starts = position.on && position.serial != followed_.serial && phase_ != Phase::recording;
  if (starts && recording_switch::admit_start() && recorder_.resume()) {
    windows_.open(now());
    enter(Phase::recording);
  } else if (!position.on && phase_ == Phase::recording) {
    recorder_.pause();
    windows_.close(now());
    enter(Phase::draining);
  } else if (phase_ == Phase::draining && may_let_go()) {
    recorder_.let_go();
    enter(Phase::off);
  }
  followed_ = position;
  recording_switch::publish(followed_, phase_);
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

void Controller::enter(Phase phase) {
  phase_ = phase;
  phase_start_ = read_clock(CLOCK_MONOTONIC);
}

bool Controller::may_let_go() {
  const bool hurried = recording_switch::is_cupti_wanted();
  if (time_in_phase() >= (hurried ? kLongestHurriedDrain : kLongestDrain)) return true;
  return (hurried || time_in_phase() >= kLinger) && recorder_.try_to_drain();
}

Ns Controller::time_in_phase() const { return read_clock(CLOCK_MONOTONIC) - phase_start_; }

}  // namespace memtoll::agent
