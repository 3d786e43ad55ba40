// Recognizes a native stack that one thread has seen before, without unwinding it.
#pragma once
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "stacks/hash_table.hpp"
#include "stacks/unwind.hpp"

namespace memtoll::stacks {

// Two calls have the same stack if they have the same stack pointer and the same return addresses at the same offsets.
// The cached stacks that share a stack pointer form a tree. A look-up compares one of them with the live stack, and at
// the first difference, the value found on the live stack selects the one to compare next.
class NativeCache {
 public:
  struct Lookup {
    // The id that was given to add(), or 0 for a miss. After a miss, the other fields tell add() where the search
    // ended.
    std::uint32_t id = 0;
    std::uint32_t entry = 0;
    std::uint32_t mismatch = 0;
  };

  NativeCache();  // The cache serves the thread that constructs it.

  // `anchor` is a frame address that stays live until after add().
  Lookup find(std::uintptr_t anchor);
  void add(std::uintptr_t anchor, const Lookup& miss, std::span<const Slot> slots, std::uint32_t id);

  // How many bytes above `anchor` the slots of a stack may lie.
  std::size_t reach(std::uintptr_t anchor) const;

  bool full() const;
  void clear();

 private:
  struct Entry {
    std::uint32_t id = 0;
    std::uint32_t first = 0;  // The index of the entry's first slot in `slots_`.
    std::uint32_t count = 0;
    std::uint32_t shared = 0;  // How many leading slots equal those of the parent entry.
    std::size_t extent = 0;    // In a root entry: how many bytes of stack cover all slots of its tree.
  };

  bool on_own_stack(std::uintptr_t anchor) const { return anchor >= low_ && anchor < high_; }
  std::span<const std::byte> copy_of_stack(std::uintptr_t anchor, std::size_t bytes);

  std::uintptr_t low_ = 0;
  std::uintptr_t high_ = 0;
  HashTable links_;  // Maps root and branch keys to entry numbers, which start at 1.
  std::vector<Entry> entries_;
  std::vector<Slot> slots_;
  std::vector<std::byte> copy_;
};

}  // namespace memtoll::stacks
