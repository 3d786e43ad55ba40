// Asks the loader on a thread of its own. Its lock cannot be waited for with a bound, and the program may hold it while
// it waits for the thread that calls CUDA: a callback of dl_iterate_phdr that is written in Python needs the GIL.
#pragma once
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>

#include "memtoll/events.hpp"
#include "process/own_thread.hpp"
#include "stacks/modules.hpp"

namespace memtoll::stacks {

// It is never destroyed, and a forked child must not use it.
class ModuleReader {
 public:
  ModuleReader();

  // After it, latest() has every module on the caller's stack. False once the loader has been silent for `patience`,
  // counted from the first question that it left open, whoever asked that.
  bool refresh(Ns patience);
  std::shared_ptr<ModuleMap> latest();

  // Changes when a refresh finds that a library was unloaded: a return address may then have come to mean other code.
  std::uint64_t epoch() const { return epoch_.load(std::memory_order_relaxed); }

 private:
  void serve();

  std::atomic<std::uint64_t> epoch_ = 0;
  std::mutex mutex_;
  std::condition_variable question_;
  std::condition_variable answer_;
  std::uint64_t asked_ = 0;
  std::uint64_t answered_ = 0;
  std::chrono::steady_clock::time_point silent_since_;
  bool out_of_memory_ = false;
  std::shared_ptr<ModuleMap> latest_ = std::make_shared<ModuleMap>();
  agent::OwnThread thread_;
};

}  // namespace memtoll::stacks
