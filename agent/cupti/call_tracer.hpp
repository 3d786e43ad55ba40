// Turns the entry and exit callbacks of CUDA calls into records. All of it runs on the program's threads.
#pragma once
#include <atomic>
#include <cstdint>

#include "control/settings.hpp"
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

  std::uint64_t mapped_host_bytes() const { return mapped_host_bytes_.load(std::memory_order_relaxed); }
  GraphWatch& graphs() { return graphs_; }

 private:
  void describe(CallRecord& call, const TracedApi& traced, const CUpti_CallbackData& data);
  void queue(CallRecord& call, const TracedApi& traced, const CUpti_CallbackData& data);
  void poll(CallRecord& call, const TracedApi& traced, const CUpti_CallbackData& data);
  std::uint32_t stream_id(void* stream, const TracedApi& traced, const CUpti_CallbackData& data) const;

  const Cupti& cupti_;
  const bool marks_calls_ = !settings().no_host_sampling;
  std::atomic<std::uint64_t> mapped_host_bytes_{0};
  std::atomic<std::uint32_t> window_{0};
  GraphWatch graphs_;
};

}  // namespace memtoll::agent
