// The native and Python stack of every traced CUDA call. docs/call-sites.md gives the method and its cost.
#pragma once
#include <cstdint>
#include <string>
#include <unordered_set>

#include "memtoll/events.hpp"
#include "memtoll/sqlite.hpp"
#include "store/strings.hpp"

namespace memtoll::stacks {

// Looks for Python, which takes the loader's lock, and starts a thread. Call it before CUDA's callbacks begin, as they
// may run under CUDA's own locks. Otherwise the first use of anything below does it.
void start();

// On the application thread, as a call returns: the id of its stack in raw_stack. It is 0, and the call is counted,
// if the stack is new and the thread's time or the memory for new stacks is spent, or the loader does not answer.
std::uint32_t capture(Ns call_duration) noexcept;
// The same as a call begins. A 0 is not counted, since capture() gets another try.
std::uint32_t try_to_capture() noexcept;

// It belongs to the writer thread, and a process has one.
class Writer {
 public:
  // While it waits for the loader, the program's calls pile up. Hence its little patience.
  Writer(sqlite::Database& database, agent::Strings& strings, Ns patience = 20 * kMillisecond);

  // Stores the new stacks, frames and modules. Call it after storing calls, and before committing them.
  void write();

  // Stores the code address of a CPU fault in raw_code. Its frame follows with the next write().
  void add_code(std::uint64_t pc);

  // For loss::stacks. Since the process began.
  static std::uint64_t lost();

  // For the detail of Source::stacks: why Python frames are missing. Empty if they are not.
  static std::string detail();

 private:
  agent::Strings& strings_;
  Ns patience_;
  sqlite::Statement module_;
  sqlite::Statement frame_;
  sqlite::Statement stack_;
  sqlite::Statement code_;
  std::unordered_set<std::uint64_t> stored_code_;
};

}  // namespace memtoll::stacks
