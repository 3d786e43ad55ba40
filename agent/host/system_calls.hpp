// What a thread waits for, judging by the system call in which it sleeps.
#pragma once
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "memtoll/events.hpp"

namespace memtoll::host {

struct SystemCall {
  static constexpr long kNone = -1;  // The thread sleeps outside any, as in a page fault.

  long number = kNone;
  std::array<std::uint64_t, 2> arguments{};

  // Parses /proc/self/task/TID/syscall. Returns nothing if the thread is running.
  static std::optional<SystemCall> parse(std::string_view text);

  HostCause cause(std::uint32_t thread) const;

  // Whether an uninterruptible sleep in it is for a driver, a lock in the kernel or a new process, and not for a disk.
  bool needs_no_disk() const;
};

}  // namespace memtoll::host
