// Watches a running command from outside, through /proc: when it opens the GPU, and how much memory it holds.
#pragma once
#include <chrono>
#include <cstdint>
#include <optional>
#include <random>
#include <vector>

#include "analyzer/record/run/process_table.hpp"

namespace memtoll::record {

class TreeMeter {
 public:
  using Clock = std::chrono::steady_clock;

  // Construct it before the command starts. Processes that exist by then are ignored.
  TreeMeter();

  // Takes a sample, and returns the time until the next.
  std::chrono::milliseconds poll() noexcept;

  std::optional<Clock::time_point> gpu_opened() const { return gpu_opened_; }
  std::uint64_t peak_memory() const { return peak_memory_; }  // A page that processes share counts for each.

 private:
  std::vector<Process> earlier_;
  std::vector<Process> tree_;
  Clock::time_point next_listing_;
  std::optional<Clock::time_point> gpu_opened_;
  std::uint64_t peak_memory_ = 0;
  std::minstd_rand jitter_{std::random_device()()};
};

}  // namespace memtoll::record
