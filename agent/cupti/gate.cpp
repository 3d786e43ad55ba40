#include "cupti/gate.hpp"

#include <unistd.h>

#include "process/clock.hpp"
#include "process/system_call_guard.hpp"

namespace memtoll::agent {
namespace {

constexpr Ns kPoll = 20 * kMicrosecond;
// A thread waits this long for the others to leave their calls. They may be waiting for the very work that it brings.
constexpr Ns kLongestWaitForOthers = 5 * kMillisecond;
constexpr Ns kLongestClosing = 100 * kMillisecond;
constexpr Ns kLongestSwitch = kSecond;

template <class Condition>
bool holds_within(Ns time, Condition holds) {
  const Ns deadline = read_clock(CLOCK_MONOTONIC) + time;
  while (!holds()) {
    if (read_clock(CLOCK_MONOTONIC) > deadline) return false;
    usleep(kPoll / kMicrosecond);
  }
  return true;
}

}  // namespace

// A thread counts itself in before it looks at the state, and the flush thread does the opposite. So one of them always
// sees the other.
void Gate::enter() {
  for (++inside_; state_ != State::open; ++inside_) {
    --inside_;
    const SystemCallGuard guard;
    State seen = State::closing;
    if (!holds_within(kLongestWaitForOthers, [&] { return state_ != State::closing; }))
      state_.compare_exchange_strong(seen, State::open);
    if (!holds_within(kLongestSwitch, [&] { return state_ != State::closed; })) open();
  }
}

bool Gate::try_to_close() {
  state_ = State::closing;
  bool is_empty = false;
  holds_within(kLongestClosing, [&] { return (is_empty = inside_ == 0) || state_ != State::closing; });
  State closing = State::closing;
  if (is_empty && state_.compare_exchange_strong(closing, State::closed)) return true;
  open();
  return false;
}

}  // namespace memtoll::agent
