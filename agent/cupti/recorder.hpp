// The agent's whole dealings with CUPTI: calls go to CallQueue, and GPU records wait here for the writer.
#pragma once
#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cupti/buffers.hpp"
#include "cupti/client.hpp"
#include "store/notes.hpp"
#include "store/records.hpp"

namespace memtoll::agent {

// A process has one, and never destroys it: CUPTI may call back until the very end.
class Recorder {
 public:
  // Hears of cudaProfilerStart and cudaProfilerStop, on the program's thread.
  using Listener = void (*)(bool starts);

  // `on_late_attach` runs after a CUPTI has been started later than the driver.
  Recorder(Notes& notes, void (*on_late_attach)()) : notes_(notes), on_late_attach_(on_late_attach) {}

  // One of these two, inside the driver's start-up. Each notes the state of the sources that depend on CUPTI.
  // Paused and without a listener, CUPTI is loaded but not started, so that it costs nothing.
  void start(Listener listener);
  void start_paused(Listener listener, const std::string& awaited);

  // The rest of the switching is for the thread that flushes. After `pause`, records of earlier work still come until
  // `let_go`, which leaves CUPTI to other clients.
  bool resume();
  void pause();
  bool try_to_drain();
  void let_go();
  // Another client has taken the records since `resume`.
  bool was_displaced() const { return displaced_; }
  const std::optional<Refusal>& refusal() const { return refusal_; }

  // From then on callbacks do nothing. Safe in a forked child.
  void ignore_calls() { tracing_ = false; }

  // For the thread that flushes, every few milliseconds and at exit.
  void tick();
  void flush_everything();
  // Without CUPTI nobody tells, so it is then taken on trust.
  bool driver_started() const { return refusal_ || driver_started_; }
  // By CUPTI, in the launches that were recorded.
  std::uint64_t leaked_bytes() const { return client_ != nullptr ? client_->calls.graphs().leaked_bytes() : 0; }

  // For the writer. `collect` takes the buffers that CUPTI has filled, and `consume` reads them, or only counts
  // their records if `sink` is null. It adds to `records` as it goes, so that the count holds if the sink throws.
  void collect();
  // `on_stored` gets the size of each buffer after it.
  void consume(GpuSink* sink, std::uint64_t& records, const std::function<void(std::size_t)>& on_stored);
  // Whether calls without stacks would go unmentioned by the state of the sources.
  bool has_had_callbacks() const { return client_->has_had_callbacks(); }
  std::size_t waiting_bytes() { return buffers_.state().waiting; }
  struct Round {
    std::uint64_t work_calls = 0;      // Those that gave the GPU work.
    std::uint64_t doubtful_calls = 0;  // Those that did, unless they went into a graph.
    std::uint64_t records = 0;
  };
  // For the writer, after each round.
  void check_delivery(const Round& round, bool last);

 private:
  static void CUPTIAPI on_callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);
  static void CUPTIAPI on_buffer_wanted(std::uint8_t** bytes, std::size_t* size, std::size_t* max_records);
  static void CUPTIAPI on_buffer_filled(CUcontext context, std::uint32_t stream, std::uint8_t* bytes,
                                        std::size_t capacity, std::size_t size);

  void attach(bool late);
  bool open(bool late);
  void note_nothing_recorded(std::string_view reason, const std::string& detail);
  void tick_after_letting_go();
  void look_for_contest();
  void watch_other_client();
  bool gets_records();
  void note_displacement();
  void on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& data);
  void on_fatal_error(const void* data);
  void flush(std::uint32_t flags);

  Notes& notes_;
  void (*on_late_attach_)();
  Listener listener_ = nullptr;
  std::vector<std::string> candidates_;
  std::unique_ptr<Client> client_;  // Null until a CUPTI has accepted the agent.
  std::optional<Refusal> refusal_;
  Buffers buffers_;
  std::atomic<bool> tracing_{true};
  std::atomic<bool> driver_started_{false};
  std::atomic<bool> shut_down_{false};  // By CUPTI itself, after a fatal error.
  std::atomic<bool> taken_over_{false};
  std::atomic<bool> ever_displaced_{false};
  std::atomic<bool> all_flushed_{false};
  std::atomic<bool> uses_um_{false};
  std::atomic<std::uint64_t> discarded_records_{0};

  Ns last_flush_ = 0;  // These belong to the thread that flushes.
  std::uint64_t loans_at_flush_ = 0;
  std::uint64_t dropped_by_cupti_ = 0;
  int flushes_left_ = 0;
  bool ever_opened_ = false;
  bool recording_ = false;
  bool holding_ = false;  // From `open` to `let_go`.
  bool displaced_ = false;
  bool contested_ = false;
  bool dumps_at_once_ = false;
  std::uint64_t foreign_buffers_ = 0;

  std::deque<FullBuffer> collected_;  // These belong to the writer.
  std::uint64_t unanswered_calls_ = 0;
  std::uint64_t doubtful_calls_ = 0;
};

}  // namespace memtoll::agent
