#include "analyzer/base/histogram.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace memtoll {

// A bucket's index is built like a floating-point number: an exponent, followed by the duration's leading bits.
void Histogram::add(Ns duration) {
  const auto value = static_cast<std::uint64_t>(std::max<Ns>(duration, 0));
  const int shift = std::max(0, static_cast<int>(std::bit_width(value)) - kFractionBits - 1);
  ++buckets_[(shift << kFractionBits) + (value >> shift)];
  ++count_;
  longest_ = std::max(longest_, duration);
}

Ns Histogram::quantile(double fraction) const {
  const double rank = std::max(1.0, std::ceil(fraction * static_cast<double>(count_)));
  std::uint64_t seen = 0;
  for (int bucket = 0; bucket < std::ssize(buckets_); ++bucket) {
    seen += buckets_[bucket];
    if (static_cast<double>(seen) < rank) continue;
    const int shift = std::max(0, (bucket >> kFractionBits) - 1);
    const Ns lowest = Ns{bucket - (shift << kFractionBits)} << shift;
    return std::min(longest_, lowest + (Ns{1} << shift) / 2);
  }
  return 0;
}

}  // namespace memtoll
