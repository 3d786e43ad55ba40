#include "stacks/module_reader.hpp"

#include <utility>

namespace memtoll::stacks {

// If the thread fails to start, every refresh times out, and the calls are counted as having no stack.
ModuleReader::ModuleReader() {
  thread_.start("memtoll-modules", [this] { serve(); });
}

bool ModuleReader::refresh(Ns timeout) {
  std::unique_lock lock(mutex_);
  if (asked_ == answered_) silent_since_ = std::chrono::steady_clock::now();
  const std::uint64_t ticket = ++asked_;
  question_.notify_one();
  const auto deadline = silent_since_ + std::chrono::nanoseconds(timeout);
  return answer_.wait_until(lock, deadline, [&] { return answered_ >= ticket; }) && !out_of_memory_;
}

std::shared_ptr<ModuleMap> ModuleReader::latest() {
  const std::lock_guard lock(mutex_);
  return latest_;
}

void ModuleReader::serve() {
  for (std::unique_lock lock(mutex_);; answer_.notify_all()) {
    question_.wait(lock, [&] { return asked_ != answered_; });
    const std::uint64_t asked = asked_;
    lock.unlock();
    std::shared_ptr<ModuleMap> modules = ModuleMap::read(latest_);
    lock.lock();
    out_of_memory_ = !modules;
    if (modules) {
      if (modules->unloads() != latest_->unloads()) ++epoch_;
      latest_ = std::move(modules);
    }
    answered_ = asked;
    silent_since_ = std::chrono::steady_clock::now();
  }
}

}  // namespace memtoll::stacks
