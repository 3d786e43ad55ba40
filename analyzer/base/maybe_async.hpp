// A second thread, for captures that are large enough to repay one.
#pragma once
#include <cstddef>
#include <future>
#include <utility>

namespace memtoll {

inline constexpr std::size_t kEventsWorthAThread = 50'000;

// Starts the work. If it is not worth a thread, or none can be had, it runs when its result is asked for.
template <class Work>
auto maybe_async(bool worth_a_thread, Work&& work) {
  const auto how = worth_a_thread ? std::launch::async | std::launch::deferred : std::launch::deferred;
  return std::async(how, std::forward<Work>(work));
}

}  // namespace memtoll
