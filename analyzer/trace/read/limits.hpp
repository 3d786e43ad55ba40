// Bounds on what a capture may make the analyzer hold or do. docs/reference/importing.md states them.
#pragma once
#include <cstddef>
#include <cstdint>

namespace memtoll::limit {

inline constexpr std::size_t kTextBytes = 16 << 20;     // One SQLite value, or one event of a JSON trace.
inline constexpr std::size_t kNameBytes = 64 << 10;     // Longer names are cut.
inline constexpr std::size_t kLabelBytes = 256;         // Of a thread or an NVTX domain.
inline constexpr std::size_t kAllNamesBytes = 1 << 30;  // In one JSON trace.
inline constexpr std::size_t kStackDepth = 512;         // The innermost frames are kept.
inline constexpr std::size_t kStackBytes = 256 << 20;
inline constexpr std::size_t kProcesses = 4096;  // In one file.
inline constexpr std::int64_t kDevices = 4096;
inline constexpr std::size_t kJsonDepth = 256;
inline constexpr std::uint64_t kGzipRatio = 250;           // Real traces shrink 10 to 40 times.
inline constexpr std::uint64_t kGzipFreeBytes = 64 << 20;  // The ratio is checked only beyond this many unpacked bytes.

}  // namespace memtoll::limit
