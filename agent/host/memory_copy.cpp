#include "host/memory_copy.hpp"

#include <sys/uio.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace memtoll::host {

void MemoryCopy::copy(void* to, std::uintptr_t from, std::size_t bytes) {
  auto* rest = static_cast<std::byte*>(to);
  while (bytes != 0) {
    const std::size_t within = from % kBlockBytes;
    const std::byte* const block = block_at(from - within);
    if (block == nullptr) break;
    const std::size_t part = std::min(bytes, kBlockBytes - within);
    std::memcpy(rest, block + within, part);
    rest += part;
    from += part;
    bytes -= part;
  }
  std::memset(rest, 0, bytes);
}

void MemoryCopy::refresh() {
  copied_ = 0;
  error_ = 0;
}

// After one failure nothing more is read, because what follows from a bad pointer is of no use.
const std::byte* MemoryCopy::block_at(std::uintptr_t start) {
  if (error_ != 0) return nullptr;
  for (std::size_t index = std::min(copied_, kBlocks); index-- > 0;) {
    if (starts_[index] == start) return blocks_[index].data();
  }
  const std::size_t index = copied_++ % kBlocks;
  const iovec to{blocks_[index].data(), kBlockBytes};
  const iovec from{reinterpret_cast<void*>(start), kBlockBytes};
  const ssize_t copied = process_vm_readv(process_, &to, 1, &from, 1, 0);
  if (copied != kBlockBytes) {
    error_ = copied < 0 ? errno : EFAULT;
    return nullptr;
  }
  starts_[index] = start;
  return blocks_[index].data();
}

}  // namespace memtoll::host
