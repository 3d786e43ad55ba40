// The native and Python stack of every traced CUDA call. docs/internals/agent.md gives the method.
#pragma once
#include <cstdint>
#include <string>
#include <unordered_set>

#include "memtoll/events.hpp"
#include "memtoll/sqlite.hpp"
#include "store/strings.hpp"

namespace memtoll::stacks {

// Looks for Python and Julia, which takes the loader's lock, and starts a thread. Call this before CUDA's callbacks
// begin, because they may run under CUDA's own locks. If it was not called, the first use of anything below does the
// same work.
void start();

// Forgets all stacks, so that the next capture holds only its own. No writer and no sampler may be running.
void start_afresh();

// Call this on the program's thread as a CUDA call returns. Returns the id of the stack in raw_stack. For a new stack
// it returns 0, and counts a loss, if the thread's time budget or the memory for stacks is used up, or if the loader
// does not answer.
std::uint32_t capture(Ns call_duration) noexcept;
// Like capture(), but for the start of a call. A result of 0 is not counted as a loss, because capture() will try
// again.
std::uint32_t try_to_capture() noexcept;

// Stores stacks in the capture. A process has one, and only the writer thread uses it.
class Writer {
 public:
  // `timeout` limits each wait for the loader. It is short, because the program's calls pile up in their queue
  // meanwhile.
  Writer(sqlite::Database& database, agent::Strings& strings, Ns timeout = 20 * kMillisecond);

  // Stores the new stacks, frames and modules. Call it after storing calls, and before committing them.
  void write();

  // Stores the code address of a CPU fault in raw_code. Its frame follows with the next write().
  void add_code(std::uint64_t pc);

  // The number of calls that got no stack since the process began, for loss::stacks.
  static std::uint64_t lost();

  // Says why Python's frames or Julia's names are missing, for the detail of Source::stacks. It is empty otherwise.
  static std::string detail();

 private:
  void write_julia_names();

  agent::Strings& strings_;
  Ns timeout_;
  sqlite::Statement module_;
  sqlite::Statement frame_;
  sqlite::Statement stack_;
  sqlite::Statement code_;
  sqlite::Statement symbol_;
  sqlite::Statement language_;
  std::unordered_set<std::uint64_t> stored_code_;
};

}  // namespace memtoll::stacks
