// Turns the agent's CUPTI subscription, callbacks and kinds of activity record on and off.
#pragma once
#include <atomic>
#include <optional>

#include "cupti/attach.hpp"
#include "cupti/call_tracer.hpp"
#include "cupti/traced_apis.hpp"
#include "cupti/unified_memory.hpp"
#include "store/metadata.hpp"

namespace memtoll::agent {

// These two were added in a minor release of CUPTI 12, so older headers lack their names, and an older library rejects
// them.
inline constexpr auto kStateDomain = static_cast<CUpti_CallbackDomain>(6);
inline constexpr CUpti_CallbackId kFatalError = 1;

// Only one thread at a time may turn things on or off.
class Client {
 public:
  struct Hooks {
    CUpti_CallbackFunc on_callback;
    void* context;
    CUpti_BuffersCallbackRequestFunc on_buffer_wanted;
    CUpti_BuffersCallbackCompleteFunc on_buffer_filled;
  };

  // `subscriber` is null if another client has the subscription.
  Client(Cupti library, CUpti_SubscriberHandle subscriber, Hooks hooks, Metadata& metadata);

  // Keeps the subscription during pauses, with callbacks only for cudaProfilerStart, cudaProfilerStop and their driver
  // forms.
  void listen_to_profiler_calls();

  // Turns on everything that a recording needs, except the unified-memory counters. Without a subscription there are no
  // callbacks, so calls are read from activity records. `late` means that CUDA is already running, perhaps under
  // another CUPTI client.
  std::optional<Refusal> open(bool late, bool has_open_buffers);
  // Turns off what `open` turned on. If another client has taken over the activity records, they stay enabled for it.
  void close(bool taken_over);
  std::optional<Refusal> subscribe();
  void unsubscribe();
  // For a light recording, between `open` and `close`. Turns the GPU's records on or off, and returns the time at which
  // it did. It returns nothing if a thread is in a call for now.
  std::optional<Ns> try_to_set_window(bool open);
  // Makes the next `open` note all its sources again, for a new capture.
  void start_afresh() { had_callbacks_ = had_call_records_ = false; }

  // Call this when another client may have disabled the activity records.
  void enable_records_again() const;
  // Makes CUPTI write its device records immediately. Returns false if it cannot.
  bool dump_devices() const;

  bool is_subscribed() const { return subscriber_ != nullptr; }
  bool tells_of_driver_start() const { return tells_of_driver_start_; }
  // Any thread may call these two.
  bool has_had_callbacks() const { return had_callbacks_; }
  bool has_had_call_records() const { return had_call_records_; }

  const Cupti cupti;
  const TracedApis apis;
  CallTracer calls;
  UnifiedMemoryCounters um;

 private:
  void disable_records(bool is_quiet) const;
  void restore_clock() const;
  std::optional<Refusal> enable_records(bool closes_buffers);
  void enable_callbacks();
  CUptiResult set_callbacks(bool on);
  void enable_call_records();
  void note_answer(Source source, CUptiResult answer);

  Hooks hooks_;
  Metadata& metadata_;
  CUpti_SubscriberHandle subscriber_;
  bool listens_ = false;
  bool tells_of_driver_start_ = false;
  std::atomic<bool> had_callbacks_{false};
  std::atomic<bool> had_call_records_{false};
};

}  // namespace memtoll::agent
