#include "analyzer/model/timeline/footprint.hpp"

#include <algorithm>
#include <iterator>

namespace memtoll {
namespace {

constexpr std::size_t kMaxRanges = 4096;

}  // namespace

void Footprint::add(std::uint64_t address, std::uint64_t bytes) {
  if (address == 0) {
    guessed_ = true;
    address = bytes * 0x9E3779B97F4A7C15U >> 1U;  // Gives each size a made-up address, far from those of other sizes.
  }
  address = std::min(address, ~bytes);
  cover(address, address + bytes);
}

void Footprint::add(const Footprint& other) {
  for (const auto& [start, end] : other.ranges_) cover(start, end);
  untracked_ += other.untracked_;
  guessed_ = guessed_ || other.guessed_;
}

void Footprint::cover(std::uint64_t start, std::uint64_t end) {
  auto next = ranges_.upper_bound(start);
  if (next != ranges_.begin() && std::prev(next)->second >= start) --next;
  const bool touches = next != ranges_.end() && next->first <= end;
  if (touches && next->first <= start && end <= next->second) return;
  if (!touches && ranges_.size() >= kMaxRanges) {
    untracked_ += end - start;  // Counted as new memory each time, so the fix's cost is overestimated.
    return;
  }
  for (; next != ranges_.end() && next->first <= end; next = ranges_.erase(next)) {
    start = std::min(start, next->first);
    end = std::max(end, next->second);
    tracked_ -= next->second - next->first;
  }
  ranges_.emplace_hint(next, start, end);
  tracked_ += end - start;
}

}  // namespace memtoll
