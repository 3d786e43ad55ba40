#include "stacks/module_reader.hpp"

#include <chrono>
#include <utility>

namespace memtoll::stacks {
namespace {

constexpr std::chrono::seconds kPatience{1};

}  // namespace

ModuleReader::ModuleReader() {
  if (!thread_.start("memtoll-modules", [this] { serve(); })) stuck_ = true;
}

bool ModuleReader::refresh() {
  std::unique_lock lock(mutex_);
  if (stuck_) return false;
  const std::uint64_t ticket = ++asked_;
  question_.notify_one();
  if (answer_.wait_for(lock, kPatience, [&] { return answered_ >= ticket; })) return !out_of_memory_;
  stuck_ = true;
  return false;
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
    stuck_ = false;
  }
}

}  // namespace memtoll::stacks
