// Follows how the program makes CUDA graphs, for the two things that this changes in CUPTI.
#pragma once
#include <atomic>
#include <cstdint>
#include <string_view>

namespace memtoll::agent {

enum class GraphStep : std::uint8_t { none, begin_capture, end_capture, instantiate };

// Only the driver's functions count, since the runtime's call them.
GraphStep graph_step(std::string_view plain_name);

class GraphWatch {
 public:
  explicit GraphWatch(std::uint32_t cupti_version);

  // These two run on the program's thread, as the call returns.
  void step(GraphStep step, bool succeeded);
  void count_launch();

  // While any stream is captured, a call may have gone into a graph, and then leaves no GPU record.
  bool is_capturing() const { return open_captures_.load(std::memory_order_relaxed) != 0; }
  // After a pause or a reset, in which they may have ended.
  void forget_captures() { open_captures_ = 0; }

  // CUPTI 13.0 to 13.2 leak host memory in each plain launch of a thread that has instantiated a graph of kernels.
  std::uint64_t leaked_bytes() const;

 private:
  bool cupti_leaks_;
  std::atomic<int> open_captures_{0};
  alignas(64) std::atomic<std::uint64_t> leaking_launches_{0};  // Apart from what every call reads.
};

}  // namespace memtoll::agent
