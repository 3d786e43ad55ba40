// Arithmetic on times that stays defined whatever a capture holds.
#pragma once
#include <algorithm>
#include <cmath>

#include "memtoll/events.hpp"

namespace memtoll {

struct Interval {
  Ns start = 0;
  Ns end = 0;
};

// Sums saturate at this value, 18 years, so that a few of them can still be added without overflow.
inline constexpr Ns kLongest = Ns{1} << 59;

inline void accumulate(Ns& sum, Ns more) { sum = std::clamp(sum + more, -kLongest, kLongest); }

inline Ns to_ns(double nanoseconds) {
  if (std::isnan(nanoseconds)) return 0;
  return static_cast<Ns>(std::clamp<double>(nanoseconds, -kLongest, kLongest));
}

// Returns 0 if `whole` is 0.
inline double share(double part, double whole) { return whole > 0 ? part / whole : 0; }

inline double bytes_a_second(double bytes, Ns time) { return share(bytes * kSecond, time); }
inline Ns time_at_rate(double bytes, double rate) { return to_ns(share(bytes * kSecond, rate)); }

inline Ns length(Interval span) { return span.end - span.start; }
inline Interval hull(Interval a, Interval b) { return {std::min(a.start, b.start), std::max(a.end, b.end)}; }
inline Ns overlap(Interval a, Interval b) {
  return std::max<Ns>(0, std::min(a.end, b.end) - std::max(a.start, b.start));
}

}  // namespace memtoll
