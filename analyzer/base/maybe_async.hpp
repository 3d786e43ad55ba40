// Runs work on a second thread if the capture is large enough to make that worthwhile.
#pragma once
#include <cstddef>
#include <future>
#include <utility>

namespace memtoll {

inline constexpr std::size_t kEventsWorthAThread = 50'000;

// Starts `work` on a new thread. If it is not worth a thread, or none can be created, it runs when its result is read.
template <class Work>
auto maybe_async(bool worth_a_thread, Work&& work) {
  const auto how = worth_a_thread ? std::launch::async | std::launch::deferred : std::launch::deferred;
  return std::async(how, std::forward<Work>(work));
}

}  // namespace memtoll
