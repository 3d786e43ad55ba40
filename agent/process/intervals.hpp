// The intervals at which the agent flushes CUPTI's records and commits them to disk.
#pragma once
#include "memtoll/events.hpp"

namespace memtoll::agent {

inline constexpr Ns kFlusherInterval = 20 * kMillisecond;
inline constexpr Ns kFlushPeriod = 200 * kMillisecond;
inline constexpr Ns kWriterInterval = 20 * kMillisecond;
inline constexpr Ns kCommitPeriod = 200 * kMillisecond;

static_assert(kFlusherInterval + kFlushPeriod + kWriterInterval + kCommitPeriod <= kSecond / 2,
              "a kill may lose only the last second, and flushing and writing take time too");

}  // namespace memtoll::agent
