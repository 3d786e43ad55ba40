// The vocabulary of events that the agent writes and the analyzer reads.
#pragma once
#include <array>
#include <cstdint>

#include "memtoll/words.hpp"

namespace memtoll {

using Ns = std::int64_t;
inline constexpr Ns kMicrosecond = 1'000;
inline constexpr Ns kMillisecond = 1'000'000;
inline constexpr Ns kSecond = 1'000'000'000;

inline constexpr std::int32_t kCpu = -1;  // Stands for the host where a device number is expected.

// `graph` is a whole graph launch whose nodes were not traced one by one.
enum class OpKind : std::uint8_t { copy, memset, kernel, graph };
constexpr auto words_of(OpKind /*tag*/) { return std::array{"copy", "memset", "kernel", "graph"}; }

// A CUDA array counts as the device side. DtoD stays on one GPU, and PtoP goes between two.
enum class Direction : std::uint8_t { unknown, htod, dtoh, dtod, ptop, htoh };
constexpr auto words_of(Direction /*tag*/) { return std::array{"unknown", "HtoD", "DtoH", "DtoD", "PtoP", "HtoH"}; }

enum class MemoryKind : std::uint8_t { unknown, pageable, pinned, device, array, managed };
constexpr auto words_of(MemoryKind /*tag*/) {
  return std::array{"unknown", "pageable", "pinned", "device", "array", "managed"};
}

enum class RangeKind : std::uint8_t { push_pop, start_end, mark };
constexpr auto words_of(RangeKind /*tag*/) { return std::array{"push_pop", "start_end", "mark"}; }

// How a file is mapped. A capture stores these numbers.
enum class MapMode : std::uint8_t { unknown, private_read_only, private_writable, shared_read_only, shared_writable };

enum class Language : std::uint8_t { native, python, julia };
constexpr auto words_of(Language /*tag*/) { return std::array{"native", "python", "julia"}; }

// What a host thread did between two CUDA calls. `no_core` is ready to run, with no processor free for it.
enum class HostState : std::uint8_t { unknown, running, blocked, disk, no_core };
constexpr auto words_of(HostState /*tag*/) { return std::array{"unknown", "running", "blocked", "disk", "no_core"}; }

// More about that state: what a blocked thread waits for, or that a running one collects Python's garbage. `lock` is
// any futex, which includes conditions, joins and the GIL. `poll` waits for any of several descriptors.
enum class HostCause : std::uint8_t { unknown, lock, sleep, poll, socket, pipe, file, child, garbage };
constexpr auto words_of(HostCause /*tag*/) {
  return std::array{"unknown", "lock", "sleep", "poll", "socket", "pipe", "file", "child", "garbage"};
}

// These two keep CUPTI's numbers.
enum class UmKind : std::uint8_t { htod = 1, dtoh, cpu_fault, gpu_fault, thrashing, throttling, remote_map, dtod };
enum class MigrationCause : std::uint8_t { unknown, user, coherence, prefetch, eviction, access_counters };
constexpr auto words_of(MigrationCause /*tag*/) {
  return std::array{"unknown", "user", "coherence", "prefetch", "eviction", "access_counters"};
}

}  // namespace memtoll
