// Tracks how the program creates CUDA graphs. The agent needs this for two reasons: calls captured into a graph leave
// no GPU record, and some CUPTI releases leak memory once a graph exists.
#pragma once
#include <atomic>
#include <cstdint>
#include <string_view>

namespace memtoll::agent {

enum class GraphStep : std::uint8_t { none, begin_capture, end_capture, instantiate };

// Only driver functions are matched, because the runtime's functions call them.
GraphStep graph_step(std::string_view plain_name);

class GraphWatch {
 public:
  explicit GraphWatch(std::uint32_t cupti_version);

  // These two run on the program's thread, as the call returns.
  void step(GraphStep step, bool succeeded);
  void count_launch();

  // While any stream is being captured, a call may have gone into a graph, in which case it leaves no GPU record.
  bool is_capturing() const { return open_captures_.load(std::memory_order_relaxed) != 0; }
  // Call this after a pause or a device reset, during which the stream captures may have ended unseen.
  void forget_captures() { open_captures_ = 0; }

  // CUPTI 13.0 to 13.2 leak host memory in each plain launch of a thread that has instantiated a graph of kernels.
  std::uint64_t leaked_bytes() const;

 private:
  bool cupti_leaks_;
  std::atomic<int> open_captures_{0};
  // Aligned to keep this counter off the cache line that every call reads.
  alignas(64) std::atomic<std::uint64_t> leaking_launches_{0};
};

}  // namespace memtoll::agent
