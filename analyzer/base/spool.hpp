#pragma once
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "analyzer/base/packing.hpp"
#include "analyzer/base/scratch_file.hpp"

namespace memtoll {

// An append-only sequence of any length in bounded memory. All but its newest items live, packed, in a scratch file.
template <class T>
class Spool {
 public:
  // Walks a part of a spool. Several cursors may walk one spool at once, as long as nothing is added.
  class Cursor {
   public:
    Cursor(const Spool& spool, std::size_t begin, std::size_t end) : spool_(&spool), next_(begin), end_(end) { fill(); }
    Cursor(Cursor&&) noexcept = default;
    Cursor& operator=(Cursor&&) noexcept = default;

    bool done() const { return window_.empty(); }
    const T& peek() const { return window_.front(); }
    // The next item and those after it that are already in memory.
    std::span<const T> buffered() const { return window_; }
    void advance(std::size_t items = 1) {
      window_ = window_.subspan(items);
      if (window_.empty()) fill();
    }

   private:
    void fill() {
      if (next_ == end_) return;
      const std::size_t spilled = spool_->spilled();
      const auto rest = next_ >= spilled ? std::span(spool_->recent_).subspan(next_ - spilled) : rest_of_block();
      window_ = rest.first(std::min(rest.size(), end_ - next_));
      next_ += window_.size();
    }

    std::span<const T> rest_of_block();

    const Spool* spool_;
    std::size_t next_;
    std::size_t end_;
    std::vector<std::uint8_t> bytes_;
    std::vector<T> items_;
    std::span<const T> window_;
  };

  Spool() = default;
  explicit Spool(std::size_t items_in_memory) : capacity_(items_in_memory) {}

  void push(const T& item) {
    if (recent_.size() == capacity_) spill_recent();
    recent_.push_back(item);
  }

  void append(std::span<const T> items) {
    if (spilled() == 0 && recent_.size() + items.size() <= capacity_) {
      recent_.insert(recent_.end(), items.begin(), items.end());
    } else {
      spill_recent();
      spill(items);
    }
  }

  std::size_t size() const { return spilled() + recent_.size(); }
  bool empty() const { return size() == 0; }

  template <class Visit>
  void for_each(Visit&& visit) const {
    for (Cursor cursor(*this, 0, size()); !cursor.done(); cursor.advance()) visit(cursor.peek());
  }

  // Like for_each(), but visits spans of items that fit in the processor's cache.
  template <class Visit>
  void for_each_piece(Visit&& visit) const {
    for (Cursor cursor(*this, 0, size()); !cursor.done();) {
      const std::span<const T> piece = cursor.buffered().first(std::min(cursor.buffered().size(), kBlockItems));
      visit(piece);
      cursor.advance(piece.size());
    }
  }

 private:
  static constexpr std::size_t kMemoryBytes = 4 << 20;
  static constexpr std::size_t kBlockItems = (64 << 10) / sizeof(T);
  static constexpr std::size_t kBlocksAWrite = 8;

  // The start of a block: the number of items and of packed bytes before it.
  struct Edge {
    std::size_t items = 0;
    std::uint64_t bytes = 0;
  };

  std::size_t spilled() const { return edges_.empty() ? 0 : edges_.back().items; }

  // After the first spill the buffer shrinks, so that the items that wait to be written stay in the processor's cache.
  void spill_recent() {
    spill(recent_);
    recent_.clear();
    capacity_ = std::min(capacity_, kBlocksAWrite * kBlockItems);
  }

  void spill(std::span<const T> items);

  std::size_t capacity_ = kMemoryBytes / sizeof(T);
  std::vector<Edge> edges_;  // One for each block, and one for the end of the file.
  std::vector<std::uint8_t> packed_;
  std::vector<T> recent_;
  ScratchFile file_;
};

// These are defined outside the class, so that `extern template` spares other files from compiling them.
template <class T>
std::span<const T> Spool<T>::Cursor::rest_of_block() {
  const auto to = std::ranges::upper_bound(spool_->edges_, next_, {}, &Edge::items);
  const Edge& from = *(to - 1);
  bytes_.resize(to->bytes - from.bytes + Packing<T>::kSlack);
  spool_->file_.read(from.bytes, bytes_.data(), to->bytes - from.bytes);
  items_.resize(to->items - from.items);
  Packing<T>::unpack(bytes_.data(), items_);
  return std::span(items_).subspan(next_ - from.items);
}

template <class T>
void Spool<T>::spill(std::span<const T> items) {
  if (edges_.empty()) edges_.emplace_back();
  while (!items.empty()) {
    packed_.resize(Packing<T>::most_bytes(std::min(items.size(), kBlocksAWrite * kBlockItems)));
    std::size_t used = 0;
    for (std::size_t blocks = 0; blocks < kBlocksAWrite && !items.empty(); ++blocks) {
      const auto block = items.first(std::min(items.size(), kBlockItems));
      const std::size_t bytes = Packing<T>::pack(block, packed_.data() + used);
      edges_.push_back({edges_.back().items + block.size(), edges_.back().bytes + bytes});
      used += bytes;
      items = items.subspan(block.size());
    }
    file_.append(packed_.data(), used);
  }
}

}  // namespace memtoll
