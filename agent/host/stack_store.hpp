// Enters sampled stacks into the catalog, within a bounded share of it.
#pragma once
#include <cstdint>
#include <vector>

#include "host/python_threads.hpp"
#include "stacks/catalog.hpp"
#include "stacks/hash_table.hpp"

namespace memtoll::host {

// An import or a compilation shows a new deep stack at nearly every sample, and would use up any fixed room before the
// program's loop has begun. So the fuller the room, the more often a stack must be seen before it is stored. Until
// then, its samples get the longest outer part of it that has been seen often enough.
class StackStore {
 public:
  struct Stored {
    std::uint32_t id = 0;  // In raw_stack, or 0.
    bool is_whole = true;
  };

  // `room` is the number of frames that all stacks together may have.
  StackStore(stacks::Catalog& catalog, std::size_t room) : catalog_(catalog), room_(room) {}

  Stored store(const SampledStack& stack);
  bool is_full() const { return used_ >= room_; }

 private:
  struct Part {
    const SourceLine* innermost = nullptr;
    std::uint64_t hash = 0;  // Of that line and all lines outside it.
  };

  std::size_t count_sighting();
  std::uint32_t add(std::size_t depth);

  stacks::Catalog& catalog_;
  std::size_t room_;
  std::size_t used_ = 0;
  stacks::HashTable stack_ids_;
  stacks::HashTable frame_ids_;
  stacks::HashTable sightings_;
  std::vector<Part> parts_;  // Of the current stack, outermost first.
};

}  // namespace memtoll::host
