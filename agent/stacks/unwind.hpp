// Unwinds the calling thread, and notes where on the stack each return address lies.
#pragma once
#include <cstddef>
#include <cstdint>
#include <vector>

#include "stacks/modules.hpp"

namespace memtoll::stacks {

// A word of the stack that holds a return address or a saved frame pointer.
struct Slot {
  std::size_t offset = 0;  // In bytes above the anchor.
  std::uintptr_t value = 0;

  bool operator==(const Slot&) const = default;
};

struct Unwound {
  std::vector<std::uintptr_t> pcs;  // Innermost first, each inside its call instruction.
  std::vector<Slot> slots;  // Sorted by offset. As long as all slots keep their values, the stack is still `pcs`.
};

// Returns the frames above `anchor`, which is a frame address of the calling thread. Unwinding stops after `reach`
// bytes, at a signal handler, at code without unwind tables, or after the function that starts at `last_function`.
// In a process with Julia, pass its modules, and else null. Code without unwind tables is then taken to be Julia's,
// and the rest of the stack is found by frame pointers.
Unwound unwind(std::uintptr_t anchor, std::size_t reach, std::uintptr_t last_function, ModuleMap* julia_modules);

}  // namespace memtoll::stacks
