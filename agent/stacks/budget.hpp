// Limits the overhead of capturing new stacks.
#pragma once
#include <algorithm>

#include "memtoll/events.hpp"

namespace memtoll::stacks {

// Limits the time that one thread spends on stacks that it has not seen before. The budget starts with a reserve,
// because at first every stack is new. It then refills with a fixed share of the elapsed time.
class Budget {
 public:
  static constexpr Ns kReserve = 500 * kMillisecond;
  // The budget never refuses a call this long. The stack costs little compared with the call, and such calls matter
  // most.
  static constexpr Ns kLongCall = kMillisecond;
  static constexpr Ns kShare = 100;  // The budget refills at 1/kShare of the elapsed time.

  bool allows(Ns now, Ns call_duration) {
    const Ns earned = (now - earned_until_) / kShare;
    earned_until_ += earned * kShare;
    credit_ = std::min(credit_ + earned, kReserve);
    return credit_ > 0 || call_duration >= kLongCall;
  }

  // `cost` is wall time. It is capped, because otherwise a thread that was descheduled during a capture would get no
  // new stacks for minutes.
  void charge(Ns cost) { credit_ = std::max(credit_ - std::min(cost, kLongCall), -kLongCall); }

 private:
  Ns credit_ = kReserve;
  Ns earned_until_ = 0;
};

}  // namespace memtoll::stacks
