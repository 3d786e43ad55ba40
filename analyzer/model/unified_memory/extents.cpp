#include <algorithm>
#include <functional>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/model/unified_memory/activity.hpp"

namespace memtoll::um {
namespace {

constexpr std::size_t kExtentsKept = 6;

void rank(std::vector<Extent>& worst, const Extent& extent) {
  const auto badness = [](const Extent& one) { return std::pair(one.tally.stall.expected, one.tally.bytes); };
  worst.insert(std::ranges::upper_bound(worst, badness(extent), std::greater(), badness), extent);
  if (worst.size() > kExtentsKept) worst.pop_back();
}

}  // namespace

Tally& Tally::operator+=(const Tally& other) {
  span = hull(span, other.span);
  for (const Bound bound : kBounds) accumulate(stall[bound], other.stall[bound]);
  for (const auto time : {&Tally::stall_beside_kernels, &Tally::transfer, &Tally::throttled}) {
    accumulate(this->*time, other.*time);
  }
  for (const auto count :
       {&Tally::migrations, &Tally::bytes, &Tally::reloaded, &Tally::distinct, &Tally::gpu_faults, &Tally::cpu_faults,
        &Tally::writes, &Tally::visits, &Tally::flagged, &Tally::throttles, &Tally::remote_maps}) {
    this->*count += other.*count;
  }
  most_moves = std::max(most_moves, other.most_moves);
  first_pass = std::min(first_pass, other.first_pass);
  last_pass = std::max(last_pass, other.last_pass);
  processors |= other.processors;
  return *this;
}

void Extents::add(const Extent& extent) {
  total += extent.tally;
  ++count;
  rank(worst, extent);
}

void Extents::add(const Extents& others) {
  total += others.total;
  count += others.count;
  for (const Extent& extent : others.worst) rank(worst, extent);
}

}  // namespace memtoll::um
