// Reads memory of this process that may not be mapped.
#pragma once
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>

namespace memtoll::stacks {

// Returns how many bytes it copied. The kernel stops at unmapped memory, where a direct read would crash.
inline std::size_t copy_safely(void* to, std::uintptr_t from, std::size_t bytes) {
  const iovec target{to, bytes};
  const iovec source{reinterpret_cast<void*>(from), bytes};
  const int saved = errno;
  const ssize_t copied = process_vm_readv(getpid(), &target, 1, &source, 1, 0);
  errno = saved;
  return copied > 0 ? static_cast<std::size_t>(copied) : 0;
}

}  // namespace memtoll::stacks
