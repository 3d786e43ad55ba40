// Turns the entry and exit callbacks of CUDA calls into records. All of it runs on the program's threads.
#pragma once
#include <atomic>
#include <cstdint>

#include "control/settings.hpp"
#include "cupti/gate.hpp"
#include "cupti/library.hpp"
#include "cupti/traced_apis.hpp"

namespace memtoll::agent {

class CallTracer {
 public:
  explicit CallTracer(const Cupti& cupti) : cupti_(cupti), graphs_(cupti.version) {}

  void enter(const TracedApi& traced, const CUpti_CallbackData& data);
  void exit(const TracedApi& traced, const CUpti_CallbackData& data);
  void exit_graph_step(const TracedApi& traced, const CUpti_CallbackData& data);

  // Queues the calling thread's unfinished run of polls.
  static void end_polls();

  // Call this before turning callbacks on again. A call that was in progress when recording paused got no exit
  // callback.
  void forget_open_calls();

  // In a light recording, copies, waits and allocations are counted. All calls are stored only while a window is open,
  // and a full recording is one long window. Only the thread that turns callbacks on and off calls these two.
  void set_counting(bool counts) { counts_ = counts; }
  void set_window(bool open);
  bool is_counting() const { return counts_.load(std::memory_order_relaxed); }
  bool was_called_in_window() const { return called_in_window_.load(std::memory_order_relaxed); }

  std::uint64_t mapped_host_bytes() const { return mapped_host_bytes_.load(std::memory_order_relaxed); }
  Gate& gate() { return gate_; }
  GraphWatch& graphs() { return graphs_; }

 private:
  void describe(CallRecord& call, const TracedApi& traced, const CUpti_CallbackData& data);
  void queue(CallRecord& call, const TracedApi& traced, const CUpti_CallbackData& data);
  void poll(CallRecord& call, const TracedApi& traced, const CUpti_CallbackData& data);
  std::uint32_t stream_id(void* stream, const TracedApi& traced, const CUpti_CallbackData& data) const;

  const Cupti& cupti_;
  const bool marks_calls_ = !settings().no_host_sampling;
  std::atomic<std::uint64_t> mapped_host_bytes_{0};
  std::atomic<std::uint32_t> recording_{0};  // Changes when callbacks are turned on again after a pause.
  std::atomic<bool> in_window_{true};
  std::atomic<bool> counts_{false};
  std::atomic<bool> called_in_window_{false};
  Gate gate_;
  GraphWatch graphs_;
};

}  // namespace memtoll::agent
