#include "analyzer/compare/likeness.hpp"

#include <algorithm>
#include <string_view>
#include <tuple>

namespace memtoll::compare {
namespace {

// Up to this many deeds, trying each of them is quicker than searching.
constexpr std::size_t kFewDeeds = 32;

// What two deeds of one kind can share beside their size, as bits.
constexpr unsigned kVia = 1, kApi = 2, kManner = 4, kCount = 8, kAllTraits = 15;

unsigned shared_traits(const Deed& a, const Deed& b) {
  return (a.site->via == b.site->via ? kVia : 0) | (a.api == b.api ? kApi : 0) | (a.manner == b.manner ? kManner : 0) |
         (a.count == b.count ? kCount : 0);
}

// A fix seldom changes what is copied, so one pair of equal sizes outweighs two pairs that are alike in all else.
double score_of(bool sized, unsigned traits, double distance) {
  const auto points = [&](unsigned trait, double worth) { return (traits & trait) != 0 ? worth : 0; };
  return 2 + (sized ? 10 : 0) + (distance == 0 ? 1.5 : 0) + points(kVia, 1) + points(kApi, 0.5) +
         points(kManner, 0.75) + points(kCount, 2) + 0.1 / (1 + distance);
}

// Sorting by this puts deeds that share their kind and `traits` side by side, in the order of their sizes.
auto sort_key(const Deed& deed, unsigned traits, std::optional<std::uint64_t> size) {
  const auto text = [&](unsigned trait, std::string_view value) { return (traits & trait) != 0 ? value : ""; };
  return std::tuple(std::string_view(deed.kind), text(kVia, deed.site->via), text(kApi, deed.api),
                    text(kManner, deed.manner), (traits & kCount) != 0 ? deed.count : 0, size);
}

auto key_by(unsigned traits) {
  return [traits](const Deed* deed) { return sort_key(*deed, traits, deed->size); };
}

}  // namespace

void LineDeeds::add(const Deed& deed) {
  deeds_.push_back(&deed);
  kinds_.insert(deed.kind);
}

const LineDeeds::Deeds& LineDeeds::sorted_by(unsigned traits) const {
  const auto [entry, is_new] = sorted_.try_emplace(traits, deeds_);
  if (is_new) std::ranges::sort(entry->second, {}, key_by(traits));
  return entry->second;
}

Likeness LineDeeds::likeness(const LineDeeds& other, double distance, bool complete) const {
  if (deeds_.size() > other.deeds_.size()) return other.likeness(*this, distance, complete);
  Likeness best;
  const auto consider = [&](const Deed& a, const Deed& b) {
    if (a.kind != b.kind) return;
    const bool sized = same_size(a.size, b.size);
    if (!sized && a.size && b.size && distance > 0 && !complete) return;
    if (const double score = score_of(sized, shared_traits(a, b), distance); score > best.score) best = {score, sized};
  };
  if (other.deeds_.size() <= kFewDeeds) {
    for (const Deed* a : deeds_) {
      for (const Deed* b : other.deeds_) consider(*a, *b);
    }
    return best;
  }
  Deeds comparable = deeds_;
  std::erase_if(comparable, [&](const Deed* deed) { return !other.kinds_.contains(deed->kind); });
  // Of the deeds that share some traits with a given one, none is more like it than the two nearest in size, or one
  // that has no size. So it is enough to try those three for each set of traits.
  for (unsigned unshared = 0; unshared <= kAllTraits; ++unshared) {
    const unsigned traits = kAllTraits & ~unshared;
    for (const Deed* a : comparable) {
      if (best.score >= score_of(true, traits, distance)) break;
      const Deeds& sorted = other.sorted_by(traits);
      const auto first = std::ranges::lower_bound(sorted, sort_key(*a, traits, std::nullopt), {}, key_by(traits));
      const auto above = std::ranges::lower_bound(sorted, sort_key(*a, traits, a->size), {}, key_by(traits));
      if (first != sorted.end()) consider(*a, **first);
      if (above != sorted.end()) consider(*a, **above);
      if (above != first) consider(*a, **std::prev(above));
    }
  }
  return best;
}

}  // namespace memtoll::compare
