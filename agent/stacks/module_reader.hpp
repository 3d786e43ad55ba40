// Reads the list of loaded modules on a separate thread, so that callers can wait for it with a timeout. The dynamic
// loader's lock has no timeout, and the program may hold it while waiting for the thread that calls CUDA. For example,
// a dl_iterate_phdr callback written in Python waits for the GIL.
#pragma once
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>

#include "memtoll/events.hpp"
#include "process/background_thread.hpp"
#include "stacks/modules.hpp"

namespace memtoll::stacks {

// It is never destroyed, and a forked child must not use it.
class ModuleReader {
 public:
  ModuleReader();

  // After a successful refresh, latest() includes every module on the caller's stack. Returns false once the loader has
  // not answered for `timeout`, counted from the oldest unanswered request of any thread.
  bool refresh(Ns timeout);
  std::shared_ptr<ModuleMap> latest();

  // Changes when a refresh finds that a library was unloaded. A cached return address may then belong to different
  // code.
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
  agent::BackgroundThread thread_;
};

}  // namespace memtoll::stacks
