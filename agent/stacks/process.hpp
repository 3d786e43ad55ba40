// The state that the threads which capture stacks share with the writer thread.
#pragma once
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <shared_mutex>

#include "stacks/catalog.hpp"
#include "stacks/julia.hpp"
#include "stacks/module_reader.hpp"
#include "stacks/python.hpp"

namespace memtoll::stacks {

struct Process {
  // A forked child must take none of the locks in here, because it may have inherited them locked.
  const pid_t owner = getpid();
  const Python python;
  Julia julia;
  Catalog catalog;
  std::shared_mutex adding;  // Held while a call adds its stack, so that the catalog is not cleared meanwhile.
  std::atomic<std::uint32_t> clearings = 0;
  std::atomic<std::uint64_t> calls_without_stack = 0;
  ModuleReader modules;  // Declared last, because nothing may throw once its thread has started.
};

// Made on first use and never destroyed: threads may call CUDA while the process exits.
Process& process();

}  // namespace memtoll::stacks
