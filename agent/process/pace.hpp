// How often finished work moves from CUPTI to the disk.
#pragma once
#include "memtoll/events.hpp"

namespace memtoll::agent {

inline constexpr Ns kFlusherNap = 20 * kMillisecond;
inline constexpr Ns kFlushPeriod = 200 * kMillisecond;
inline constexpr Ns kWriterNap = 20 * kMillisecond;
inline constexpr Ns kCommitPeriod = 200 * kMillisecond;

static_assert(kFlusherNap + kFlushPeriod + kWriterNap + kCommitPeriod <= kSecond / 2,
              "a kill may lose only the last second, and flushing and writing take time too");

}  // namespace memtoll::agent
