#include "light/window_schedule.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "stacks/hash_table.hpp"

namespace memtoll::agent {

void WindowSchedule::advance(Ns now, bool was_called, Ns step) {
  const Ns length = window_.value_or(std::max(kShortestWindow, kStepsInWindow * step));
  const Ns before = std::exchange(last_advance_, now);
  if (open_) {
    if (was_called || !is_first_) began_ = std::min(began_.value_or(now), now);  // The clock can step back.
    open_ = now < began_.value_or(now) + length;
    longest_ = std::max(longest_, now - began_.value_or(now));
  } else {
    began_.reset();
    is_first_ = false;
    open_ = next_opening(before, length) <= now;
  }
  next_change_ = open_ ? began_.value_or(now) + length : next_opening(now, length);
}

// Time is cut into numbered periods, and each has one moment to open a window. That moment varies, so that windows
// cannot fall into step with the program. Longer windows use every second, fourth or eighth of these moments, so
// processes with different steps still share theirs. But if no window so far was long enough, the next one comes soon.
Ns WindowSchedule::next_opening(Ns after, Ns length) const {
  constexpr Ns kLongestInOnePeriod = kShortestWindow + kShortestWindow / 10;
  const Ns period = period_.value_or(kShortestPeriod);
  const bool is_urgent = length > 2 * longest_;
  const Ns stride =
      period_ || is_urgent ? 1 : static_cast<Ns>(std::bit_ceil<std::uint64_t>(length / kLongestInOnePeriod + 1));
  for (Ns number = after / period / stride * stride;; number += stride) {
    const Ns moment = number * period + static_cast<Ns>(stacks::mix(1, number) % (period / 2 + 1));
    if (moment > after) return moment;
  }
}

}  // namespace memtoll::agent
