// Reads memory that another thread may free at any moment. The kernel copies it, so a stale pointer gives an error and
// no crash.
#pragma once
#include <unistd.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace memtoll::host {

// Each block is copied once until the next `refresh`, because a thread's frames lie close together.
class MemoryCopy {
 public:
  // What cannot be read becomes zeros.
  void copy(void* to, std::uintptr_t from, std::size_t bytes);

  // The errno of a read that has failed since the last `refresh`, or 0.
  int error() const { return error_; }
  void refresh();

 private:
  static constexpr std::size_t kBlockBytes = 4096;  // No page is smaller, so a block is mapped whole or not at all.
  static constexpr std::size_t kBlocks = 32;

  const std::byte* block_at(std::uintptr_t start);

  pid_t process_ = getpid();
  int error_ = 0;
  std::size_t copied_ = 0;
  std::array<std::uintptr_t, kBlocks> starts_{};
  std::array<std::array<std::byte, kBlockBytes>, kBlocks> blocks_;
};

}  // namespace memtoll::host
