#include "analyzer/pipeline/diff/similarity.hpp"

#include <algorithm>
#include <string_view>
#include <tuple>

namespace memtoll::diff {
namespace {

// Up to this many signatures, trying every pair is quicker than searching.
constexpr std::size_t kFewSignatures = 32;

// The traits other than size that two signatures of one kind can share, as bits.
constexpr unsigned kVia = 1, kApi = 2, kVariant = 4, kCount = 8, kAllTraits = 15;

unsigned shared_traits(const LineSignature& a, const LineSignature& b) {
  return (a.site->via == b.site->via ? kVia : 0) | (a.api == b.api ? kApi : 0) |
         (a.variant == b.variant ? kVariant : 0) | (a.count == b.count ? kCount : 0);
}

// A fix seldom changes what is copied, so one pair of equal sizes outweighs two pairs that are alike in all else.
double score_of(bool sized, unsigned traits, double distance) {
  const auto points = [&](unsigned trait, double worth) { return (traits & trait) != 0 ? worth : 0; };
  return 2 + (sized ? 10 : 0) + (distance == 0 ? 1.5 : 0) + points(kVia, 1) + points(kApi, 0.5) +
         points(kVariant, 0.75) + points(kCount, 2) + 0.1 / (1 + distance);
}

// Sorting by this key puts signatures that share their kind and `traits` side by side, in order of size.
auto sort_key(const LineSignature& signature, unsigned traits, std::optional<std::uint64_t> size) {
  const auto text = [&](unsigned trait, std::string_view value) { return (traits & trait) != 0 ? value : ""; };
  return std::tuple(std::string_view(signature.kind), text(kVia, signature.site->via), text(kApi, signature.api),
                    text(kVariant, signature.variant), (traits & kCount) != 0 ? signature.count : 0, size);
}

auto key_by(unsigned traits) {
  return [traits](const LineSignature* signature) { return sort_key(*signature, traits, signature->size); };
}

}  // namespace

void LineSignatures::add(const LineSignature& signature) {
  signatures_.push_back(&signature);
  kinds_.insert(signature.kind);
}

const LineSignatures::Signatures& LineSignatures::sorted_by(unsigned traits) const {
  const auto [entry, is_new] = sorted_.try_emplace(traits, signatures_);
  if (is_new) std::ranges::sort(entry->second, {}, key_by(traits));
  return entry->second;
}

Similarity LineSignatures::similarity(const LineSignatures& other, double distance, bool complete) const {
  if (signatures_.size() > other.signatures_.size()) return other.similarity(*this, distance, complete);
  Similarity best;
  const auto consider = [&](const LineSignature& a, const LineSignature& b) {
    if (a.kind != b.kind) return;
    const bool sized = same_size(a.size, b.size);
    if (!sized && a.size && b.size && distance > 0 && !complete) return;
    if (const double score = score_of(sized, shared_traits(a, b), distance); score > best.score) best = {score, sized};
  };
  if (other.signatures_.size() <= kFewSignatures) {
    for (const LineSignature* a : signatures_) {
      for (const LineSignature* b : other.signatures_) consider(*a, *b);
    }
    return best;
  }
  Signatures comparable = signatures_;
  std::erase_if(comparable, [&](const LineSignature* signature) { return !other.kinds_.contains(signature->kind); });
  // Among the signatures that share a set of traits with a given one, the most similar is one of the two nearest in
  // size, or one without a size. So it is enough to try those three for each set of traits.
  for (unsigned unshared = 0; unshared <= kAllTraits; ++unshared) {
    const unsigned traits = kAllTraits & ~unshared;
    for (const LineSignature* a : comparable) {
      if (best.score >= score_of(true, traits, distance)) break;
      const Signatures& sorted = other.sorted_by(traits);
      const auto first = std::ranges::lower_bound(sorted, sort_key(*a, traits, std::nullopt), {}, key_by(traits));
      const auto above = std::ranges::lower_bound(sorted, sort_key(*a, traits, a->size), {}, key_by(traits));
      if (first != sorted.end()) consider(*a, **first);
      if (above != sorted.end()) consider(*a, **above);
      if (above != first) consider(*a, **std::prev(above));
    }
  }
  return best;
}

}  // namespace memtoll::diff
