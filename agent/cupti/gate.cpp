#include "cupti/gate.hpp"

#include <unistd.h>

#include <algorithm>

#include "process/clock.hpp"
#include "process/system_call_guard.hpp"

namespace memtoll::agent {
namespace {

constexpr Ns kShortestPoll = 20 * kMicrosecond;
// A thread waits at least this long for the others to leave their calls. They may be waiting for the very work that it
// brings.
constexpr Ns kLeastPatience = 5 * kMillisecond;
// After each attempt that fails, the gate rests for longer, and threads may then wait for this part of the rest.
constexpr Ns kRestPerPatience = 20;
constexpr Ns kShortestRest = 50 * kMillisecond;
constexpr Ns kLongestRest = 5 * kSecond;
constexpr Ns kShortestClosing = 100 * kMillisecond;
constexpr Ns kLongestSwitch = kSecond;

template <class Condition>
bool holds_within(Ns time, Condition holds) {
  const Ns start = read_clock(CLOCK_MONOTONIC);
  while (!holds()) {
    const Ns waited = read_clock(CLOCK_MONOTONIC) - start;
    if (waited > time) return false;
    usleep(std::max(kShortestPoll, waited / 8) / kMicrosecond);
  }
  return true;
}

Ns patience_after(Ns rest) { return std::max(kLeastPatience, rest / kRestPerPatience); }

}  // namespace

// A thread counts itself in before it looks at the state, and the flush thread does the opposite. So one of them always
// sees the other.
void Gate::enter() {
  for (++inside_; state_ != State::open; ++inside_) {
    --inside_;
    const SystemCallGuard guard;
    State seen = State::closing;
    if (!holds_within(patience_after(rest_), [&] { return state_ != State::closing; }))
      state_.compare_exchange_strong(seen, State::open);
    if (!holds_within(kLongestSwitch, [&] { return state_ != State::closed; })) open();
  }
}

bool Gate::try_to_close() {
  if (inside_ > 0 && read_clock(CLOCK_MONOTONIC) < rest_until_) return false;
  state_ = State::closing;
  bool is_empty = false;
  holds_within(kShortestClosing + patience_after(rest_), [&] {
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
