// The agent's interface to CUPTI. It pushes CUDA calls into CallQueue, and holds GPU records until the writer takes
// them.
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
#include "light/call_counter.hpp"
#include "store/metadata.hpp"
#include "store/records.hpp"

namespace memtoll::agent {

// A process has one, and never destroys it: CUPTI may call back until the very end.
class Recorder {
 public:
  // A listener is called for cudaProfilerStart and cudaProfilerStop, on the program's thread.
  using Listener = void (*)(bool starts);

  // `on_late_attach` runs after CUPTI has been started later than the CUDA driver, as at the end of an initial pause.
  Recorder(Metadata& metadata, void (*on_late_attach)()) : metadata_(metadata), on_late_attach_(on_late_attach) {}

  // Call one of these two while the CUDA driver starts. Each notes the state of the data sources that depend on CUPTI.
  // If the agent starts paused and without a listener, CUPTI is loaded but not started, so that it costs nothing.
  void start(Listener listener);
  void start_paused(Listener listener, const std::string& pause_explanation);

  // Call this in their place before each capture of a block, while no flush thread or writer runs. `resume` follows.
  void start_afresh(bool driver_started);
  // Says whether `resume` is refused while another client is subscribed. Otherwise it takes that client's records.
  void need_subscription(bool needs) { needs_subscription_ = needs; }

  // Only the flush thread calls these four. After `pause`, records of earlier GPU work still arrive until
  // `release_cupti` frees CUPTI for other clients.
  bool resume();
  void pause();
  bool try_to_drain();
  void release_cupti();
  // Says whether the next `start` or `resume` begins a light recording. That needs callbacks, so without them the
  // recording is a full one.
  void choose_light(bool light) { wants_light_ = light; }
  bool is_light() const { return recording_ && wants_light_ && client_->is_subscribed(); }
  // For a light recording, which begins with an open window. Only the flush thread calls these two.
  std::optional<Ns> try_to_set_window(bool open);
  bool was_called_in_window() const { return client_->calls.was_called_in_window(); }
  LightState& light_state() { return light_state_; }
  // Whether another client has taken over the records since `resume`.
  bool was_displaced() const { return displaced_; }
  const std::optional<Refusal>& refusal() const { return refusal_; }

  // Makes all later callbacks do nothing. It is safe to call in a forked child.
  void ignore_calls() {
    tracing_ = false;
    light_state_.is_exiting = true;
  }

  // The flush thread calls `tick` every few milliseconds, and `flush_everything` at exit.
  void tick();
  void flush_everything();
  // Only CUPTI reports that the driver has started. Without CUPTI, this assumes that it has.
  bool driver_started() const { return refusal_ || driver_started_; }
  // The memory that CUPTI has leaked in the recorded launches.
  std::uint64_t leaked_bytes() const { return client_ != nullptr ? client_->calls.graphs().leaked_bytes() : 0; }

  // The writer thread calls these two. `collect` takes the buffers that CUPTI has filled. `consume` decodes them, or
  // only counts their records if `sink` is null. It updates `records` after each buffer, so the count stays valid if
  // the sink throws.
  void collect();
  // `on_stored` is called after each buffer, with the buffer's size.
  void consume(GpuSink* sink, std::uint64_t& records, const std::function<void(std::size_t)>& on_stored);
  // Whether callbacks were ever on. If so, stacks are marked as recorded, and calls without one must be reported as a
  // loss.
  bool has_had_callbacks() const { return client_->has_had_callbacks(); }
  std::size_t waiting_bytes() { return buffers_.state().waiting; }
  struct Round {
    std::uint64_t work_calls = 0;            // Calls that gave the GPU work.
    std::uint64_t maybe_captured_calls = 0;  // Calls that gave the GPU work, unless they were captured into a graph.
    std::uint64_t records = 0;
  };
  // The writer calls this after each round, to detect that another client has taken over the records.
  void check_delivery(const Round& round, bool last);

 private:
  static void CUPTIAPI on_callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);
  static void CUPTIAPI on_buffer_wanted(std::uint8_t** bytes, std::size_t* size, std::size_t* max_records);
  static void CUPTIAPI on_buffer_filled(CUcontext context, std::uint32_t stream, std::uint8_t* bytes,
                                        std::size_t capacity, std::size_t size);

  void attach(bool late);
  bool open(bool late);
  void note_nothing_recorded(std::string_view reason, const std::string& detail);
  void tick_after_release();
  void detect_competing_client();
  void watch_other_client();
  bool gets_records();
  void note_displacement();
  void on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& data);
  void on_fatal_error(const void* data);
  void flush(std::uint32_t flags);

  Metadata& metadata_;
  void (*on_late_attach_)();
  Listener listener_ = nullptr;
  std::vector<std::string> candidates_;
  std::unique_ptr<Client> client_;  // Null until a CUPTI has accepted the agent.
  std::optional<Refusal> refusal_;
  Buffers buffers_;
  LightState light_state_;
  std::atomic<bool> tracing_{true};
  std::atomic<bool> driver_started_{false};
  std::atomic<bool> shut_down_{false};  // CUPTI has shut itself down after a fatal error.
  // Calls keep coming but their records do not. See check_delivery().
  std::atomic<bool> taken_over_{false};
  std::atomic<bool> ever_displaced_{false};
  std::atomic<bool> all_flushed_{false};
  std::atomic<bool> uses_um_{false};
  std::atomic<std::uint64_t> discarded_records_{0};

  Ns last_flush_ = 0;  // Only the flush thread uses this group.
  std::uint64_t loans_at_flush_ = 0;
  std::uint64_t dropped_by_cupti_ = 0;
  int flushes_left_ = 0;
  bool ever_opened_ = false;
  bool needs_subscription_ = false;
  bool awaits_driver_ = false;  // The next `open` comes before the CUDA driver has started.
  bool recording_ = false;
  bool wants_light_ = false;
  bool holding_ = false;  // True from `open` until `release_cupti`.
  // A test has shown that another client now gets the records.
  bool displaced_ = false;
  // Another client was recording when the agent resumed.
  bool contested_ = false;
  // This CUPTI has been seen to ask for a buffer inside dump_devices(), which gets_records() relies on.
  bool dumps_at_once_ = false;
  std::uint64_t foreign_buffers_ = 0;

  std::deque<FullBuffer> collected_;  // Only the writer thread uses this group.
  std::uint64_t calls_without_records_ = 0;
  std::uint64_t maybe_captured_calls_ = 0;
};

}  // namespace memtoll::agent
