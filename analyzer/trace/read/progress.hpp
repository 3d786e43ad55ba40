#pragma once
#include <atomic>
#include <cstdint>

namespace memtoll::read {

// How many bytes of the current file have been read. Readers set it now and then, never for each event.
inline std::atomic<std::uint64_t> bytes_read{0};

}  // namespace memtoll::read
