// Gives ids to the stacks, frames and modules of the process, and keeps the new ones until they are stored.
#pragma once
#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <variant>
#include <vector>

#include "stacks/hash_table.hpp"
#include "stacks/modules.hpp"
#include "stacks/python.hpp"

namespace memtoll::stacks {

struct NativeFrame {
  std::uint32_t module = 0;
  std::uint64_t address = 0;  // In the ELF file, or in the process if there is no module.
};

// Ids start at 1. A function that returns an id returns 0 when the catalog is full. Any thread may call these
// functions.
class Catalog {
 public:
  template <class T>
  struct Numbered {
    std::uint32_t id = 0;
    T item;
  };
  struct NewEntries {
    std::vector<Numbered<Module>> modules;
    std::vector<Numbered<std::variant<NativeFrame, PythonLine>>> frames;
    std::vector<Numbered<std::pair<std::uint32_t, std::uint32_t>>> stacks;  // Each has a native and a Python chain.
  };

  std::uint32_t native_frame(ModuleMap& modules, std::uintptr_t pc);
  std::uint32_t python_frame(PythonLine line);

  // A chain is a list of frames: either the native or the Python half of a stack. Many stacks can share one chain.
  std::uint32_t native_chain(ModuleMap& modules, std::span<const std::uintptr_t> pcs);
  std::uint32_t chain(std::span<const std::uint32_t> frames);
  std::uint32_t stack(std::uint32_t native_chain, std::uint32_t python_chain);

  // Forgets all but the modules, which count as new again. No id from before may be passed in afterwards.
  void clear();

  NewEntries take_new_entries();
  std::vector<std::uint32_t> frames_of(std::uint32_t chain);

 private:
  std::uint32_t module_id(LoadedModule& loaded);
  std::uint32_t add_native_frame(ModuleMap& modules, std::uintptr_t pc);
  std::uint32_t add_frame(std::uint64_t hash, std::variant<NativeFrame, PythonLine> frame);
  std::uint32_t add_chain(std::span<const std::uint32_t> frames);

  std::mutex mutex_;
  std::map<Module, std::uint32_t> module_ids_;
  HashTable frame_ids_;
  HashTable chain_ids_;
  HashTable stack_ids_;
  std::vector<std::uint32_t>
      chains_;  // Each is its length and then its frames. Its id is the index of the first frame.
  NewEntries new_entries_;
};

}  // namespace memtoll::stacks
