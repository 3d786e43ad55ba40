// Sorts more items than fit in memory.
#pragma once
#include <algorithm>
#include <cstddef>
#include <vector>

#include "analyzer/base/spool.hpp"

namespace memtoll {

// The key of a sorter that orders its items by one member.
template <auto kMember>
struct By {
  auto operator()(const auto& item) const { return item.*kMember; }
};

// An external merge sort: it takes items in any order and returns them ordered by `Key{}(item)`, in bounded memory.
// Equal keys keep their order. Call push(), then seal(), then read as often as needed.
template <class T, class Key>
class Sorter {
 public:
  class Cursor {
   public:
    explicit Cursor(const Sorter& sorter);

    bool done() const { return heap_.empty(); }
    const T& peek() const { return runs_[heap_.front()].peek(); }
    void advance() {
      auto& run = runs_[heap_.front()];
      run.advance();
      if (run.done()) {
        heap_.front() = heap_.back();
        heap_.pop_back();
      }
      sift_down();
    }

   private:
    bool before(std::size_t a, std::size_t b) const {
      const auto key_a = Key{}(runs_[a].peek());
      const auto key_b = Key{}(runs_[b].peek());
      return key_a < key_b || (key_a == key_b && a < b);
    }

    // The input is nearly sorted, so the front run usually stays in front. This then stops at once, unlike
    // std::pop_heap.
    void sift_down() {
      for (std::size_t at = 0, child = 1; child < heap_.size(); at = child, child = 2 * at + 1) {
        if (child + 1 < heap_.size() && before(heap_[child + 1], heap_[child])) ++child;
        if (before(heap_[at], heap_[child])) return;
        std::swap(heap_[at], heap_[child]);
      }
    }

    std::vector<typename Spool<T>::Cursor> runs_;
    std::vector<std::size_t> heap_;
  };

  Sorter() = default;
  explicit Sorter(std::size_t items_a_run) : capacity_(items_a_run), spool_(items_a_run) {}

  void push(const T& item) {
    if (pending_.size() == capacity_) close_run();
    pending_.push_back(item);
  }

  void seal() {
    close_run();
    pending_.shrink_to_fit();
  }

  std::size_t size() const { return spool_.size() + pending_.size(); }
  bool empty() const { return size() == 0; }

  template <class Visit>
  void for_each(Visit&& visit) const {
    for (Cursor cursor(*this); !cursor.done(); cursor.advance()) visit(cursor.peek());
  }

 private:
  static constexpr std::size_t kRunBytes = 8 << 20;

  void close_run();

  std::size_t capacity_ = kRunBytes / sizeof(T);
  alignas(128) std::vector<T> pending_;  // Threads fill neighbouring sorters, which must not share a cache line.
  Spool<T> spool_;
  std::vector<std::size_t> run_ends_;
  T last_{};
};

// These are defined outside the class, so that `extern template` spares other files from compiling them.
template <class T, class Key>
Sorter<T, Key>::Cursor::Cursor(const Sorter& sorter) {
  std::size_t begin = 0;
  for (const std::size_t end : sorter.run_ends_) {
    heap_.push_back(runs_.size());
    runs_.emplace_back(sorter.spool_, begin, end);
    begin = end;
  }
  std::sort(heap_.begin(), heap_.end(), [this](std::size_t a, std::size_t b) { return before(a, b); });
}

template <class T, class Key>
void Sorter<T, Key>::close_run() {
  if (pending_.empty()) return;
  const auto less = [](const T& a, const T& b) { return Key{}(a) < Key{}(b); };
  if (!std::is_sorted(pending_.begin(), pending_.end(), less)) {
    std::stable_sort(pending_.begin(), pending_.end(), less);
  }
  if (!run_ends_.empty() && !less(pending_.front(), last_)) run_ends_.pop_back();  // It continues the last run.
  spool_.append(pending_);
  run_ends_.push_back(spool_.size());
  last_ = pending_.back();
  pending_.clear();
}

}  // namespace memtoll
