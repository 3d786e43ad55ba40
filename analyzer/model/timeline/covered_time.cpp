#include "analyzer/model/timeline/covered_time.hpp"

#include <algorithm>

#include "analyzer/base/arithmetic.hpp"

namespace memtoll {
namespace {

constexpr std::size_t kMostPieces = 1 << 16;

}  // namespace

void CoveredTime::add(Interval span) {
  if (!pieces_.empty()) span.start = std::max(span.start, pieces_.back().end);
  if (span.end <= span.start) return;
  const Ns new_total = total() + length(span);
  if (!pieces_.empty() && (span.start == pieces_.back().end || span.end - pieces_.back().start < longest_merged_)) {
    pieces_.back() = {pieces_.back().start, span.end, new_total};
    return;
  }
  pieces_.push_back({span.start, span.end, new_total});
  if (pieces_.size() > kMostPieces) merge_neighbours();
}

// Afterwards, any two neighbours span at least `longest_merged_` together, so at most half of the pieces remain.
void CoveredTime::merge_neighbours() {
  longest_merged_ = (pieces_.back().end - pieces_.front().start) / static_cast<Ns>(kMostPieces / 4) + 1;
  auto kept = pieces_.begin();
  for (auto next = kept + 1; next != pieces_.end(); ++next) {
    if (next->end - kept->start < longest_merged_) {
      *kept = {kept->start, next->end, next->total};
    } else {
      *++kept = *next;
    }
  }
  pieces_.erase(kept + 1, pieces_.end());
}

Ns CoveredTime::covered_since(Ns time) const {
  const auto piece = std::ranges::upper_bound(pieces_, time, {}, &Piece::end);
  return piece == pieces_.end() ? time : std::min(time, piece->start);
}

Ns CoveredTime::before(Ns time) const {
  const auto piece = std::ranges::upper_bound(pieces_, time, {}, &Piece::end);
  if (piece == pieces_.end()) return total();
  const Ns earlier = piece == pieces_.begin() ? 0 : (piece - 1)->total;
  const double density = share(piece->total - earlier, piece->end - piece->start);
  return earlier + to_ns(density * static_cast<double>(std::max<Ns>(0, time - piece->start)));
}

}  // namespace memtoll
