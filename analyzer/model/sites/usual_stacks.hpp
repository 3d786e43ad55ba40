// Several stacks can lead to one place, as those of a warm-up and of the loop do. This picks the one to show.
#pragma once
#include <cstdint>
#include <vector>

namespace memtoll {

class UsualStacks {
 public:
  struct Use {
    std::uint32_t place = 0;
    std::uint64_t count = 0;
  };

  // Counts one more use of a stack, whose entry must not move. Returns true if it now replaces its place's stack. That
  // takes a lead of a quarter, so that two stacks that take turns do not replace each other all the time.
  bool count(Use& use) {
    ++use.count;
    if (shown_.size() <= use.place) shown_.resize(use.place + 1);
    const Use*& shown = shown_[use.place];
    if (shown == nullptr) shown = &use;
    if (4 * use.count <= 5 * shown->count) return false;
    shown = &use;
    return true;
  }

 private:
  std::vector<const Use*> shown_;  // By place.
};

}  // namespace memtoll
