#include "cupti/gate.hpp"

#include <unistd.h>

#include <algorithm>

#include "process/clock.hpp"
#include "process/system_call_guard.hpp"

namespace memtoll::agent {
namespace {

constexpr Ns kPoll = 20 * kMicrosecond;
// A thread waits this long for the others to leave their calls. They may be waiting for the very work that it brings.
constexpr Ns kLongestWaitForOthers = 5 * kMillisecond;
constexpr Ns kLongestClosing = 100 * kMillisecond;
constexpr Ns kLongestSwitch = kSecond;
constexpr Ns kShortestRest = 50 * kMillisecond;
constexpr Ns kLongestRest = 5 * kSecond;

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
  if (inside_ > 0 && read_clock(CLOCK_MONOTONIC) < rest_until_) return false;
  state_ = State::closing;
  bool is_empty = false;
  holds_within(kLongestClosing, [&] {
    is_empty = inside_ <= 0;
    return is_empty || state_ != State::closing;
  });
  State seen = State::closing;
  if (!state_.compare_exchange_strong(seen, is_empty ? State::closed : State::open)) {
    rest_ = std::clamp(2 * rest_, kShortestRest, kLongestRest);
    rest_until_ = read_clock(CLOCK_MONOTONIC) + rest_;
    return false;
  }
  if (is_empty) rest_ = 0;
  return is_empty;
}

}  // namespace memtoll::agent
