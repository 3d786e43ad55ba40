// A typed wrapper for dlsym.
#pragma once
#include <dlfcn.h>

namespace memtoll::stacks {

// Looks `name` up among the program's global symbols, such as those of its Python interpreter. Returns whether it was
// found.
template <class Pointer>
bool find_global(Pointer& pointer, const char* name) {
  pointer = reinterpret_cast<Pointer>(dlsym(RTLD_DEFAULT, name));
  return pointer != nullptr;
}

}  // namespace memtoll::stacks
