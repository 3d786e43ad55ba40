// What the threads that capture stacks share with the writer.
#pragma once
#include <unistd.h>

#include <atomic>
#include <cstdint>

#include "stacks/catalog.hpp"
#include "stacks/module_reader.hpp"
#include "stacks/python.hpp"

namespace memtoll::stacks {

struct Process {
  const pid_t owner = getpid();  // A forked child must take no lock in here: it may have inherited it held.
  const Python python;
  Catalog catalog;
  std::atomic<std::uint64_t> calls_without_stack = 0;
  ModuleReader modules;  // Last, since nothing may throw once its thread runs.
};

// Made on first use and never destroyed: threads may call CUDA while the process exits.
Process& process();

}  // namespace memtoll::stacks
