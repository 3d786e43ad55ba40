#include "host/call_marks.hpp"

#include <array>

#include "process/thread.hpp"
#include "stacks/per_thread.hpp"

namespace memtoll::host {
namespace {

constinit std::array<CallMarks, 1024> board;
constinit std::atomic<std::size_t> marks_used = 0;
constinit std::atomic<std::uint64_t> arrived = 0;
constinit std::atomic<int> unmarked_threads = 0;
constinit std::atomic<std::uint32_t> switches = 0;  // Odd while calls are traced.

}  // namespace

// Only the sampler frees marks, so it never misses the calls of a thread that has ended.
class CallMarks::Owner {
 public:
  Owner() {
    for (std::size_t index = 0; index < board.size() && marks == nullptr; ++index) {
      std::uint32_t free = 0;
      if (board[index].thread_ != 0 || !board[index].thread_.compare_exchange_strong(free, agent::thread_id()))
        continue;
      marks = &board[index];
      for (std::size_t used = marks_used; used <= index && !marks_used.compare_exchange_weak(used, index + 1);) {
      }
    }
    if (marks == nullptr) ++unmarked_threads;
    ++arrived;
  }
  Owner(const Owner&) = delete;
  Owner& operator=(const Owner&) = delete;
  ~Owner() {
    if (marks != nullptr) {
      marks->ended_ = true;
    } else {
      --unmarked_threads;
    }
  }

  CallMarks* marks = nullptr;
};

void CallMarks::enter() {
  CallMarks* const own = stacks::PerThread<Owner>::get().marks;
  if (own == nullptr) return;
  own->period_.store(period(), std::memory_order_release);
  own->serial_ = (own->serial_ + 1) | 1;  // A full barrier, so that the store is seen before the clock is read.
}

void CallMarks::leave(Ns start, Ns end) {
  CallMarks* const own = stacks::PerThread<Owner>::get().marks;
  if (own == nullptr) return;
  if (const Ns before = own->last_end_; start - before >= kShortestGap) {
    own->gap_start_.store(before, std::memory_order_release);
    own->gap_end_.store(start, std::memory_order_release);
  }
  own->last_end_.store(end, std::memory_order_release);
  own->serial_.store((own->serial_ | 1) + 1, std::memory_order_release);
}

void CallMarks::set_traced(bool traced) {
  if (traced != (period() != 0)) ++switches;
}

std::uint32_t CallMarks::period() {
  const std::uint32_t count = switches;
  return count % 2 == 1 ? count : 0;
}

std::span<CallMarks> CallMarks::all() { return {board.data(), marks_used}; }
std::uint64_t CallMarks::arrivals() { return arrived; }
bool CallMarks::overflows() { return unmarked_threads != 0; }

void CallMarks::free() {
  serial_ = 0;
  last_end_ = gap_start_ = gap_end_ = 0;
  ended_ = false;
  thread_ = 0;
}

// The end is read first and written last, so it never belongs to a later gap than the start.
Ns CallMarks::end_of_gap(Ns last_end) const {
  const Ns end = gap_end_;
  return gap_start_ == last_end ? end : 0;
}

}  // namespace memtoll::host
