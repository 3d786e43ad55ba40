#pragma once
#include <array>
#include <cstdint>

#include "memtoll/events.hpp"

namespace memtoll {

// Quantiles of any number of durations in fixed space, each within 2% of the true one.
class Histogram {
 public:
  void add(Ns duration);

  std::uint64_t count() const { return count_; }
  Ns longest() const { return longest_; }
  Ns quantile(double fraction) const;

 private:
  static constexpr int kFractionBits = 5;

  std::array<std::uint64_t, (64 << kFractionBits)> buckets_{};
  std::uint64_t count_ = 0;
  Ns longest_ = 0;
};

}  // namespace memtoll
