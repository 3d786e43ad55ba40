// What the agent has turned on in one CUPTI: its subscription, callbacks and kinds of record.
#pragma once
#include <atomic>
#include <optional>

#include "cupti/attach.hpp"
#include "cupti/call_tracer.hpp"
#include "cupti/traced_apis.hpp"
#include "cupti/unified_memory.hpp"
#include "store/notes.hpp"

namespace memtoll::agent {

// These came in the course of CUPTI 12, so older headers lack their names. An older library refuses them.
inline constexpr auto kStateDomain = static_cast<CUpti_CallbackDomain>(6);
inline constexpr CUpti_CallbackId kFatalError = 1;

// One thread at a time turns things on and off.
class Client {
 public:
  struct Hooks {
    CUpti_CallbackFunc on_callback;
    void* context;
    CUpti_BuffersCallbackRequestFunc on_buffer_wanted;
    CUpti_BuffersCallbackCompleteFunc on_buffer_filled;
  };

  // `subscriber` is null if another client has the subscription.
  Client(Cupti library, CUpti_SubscriberHandle subscriber, Hooks hooks, Notes& notes);

  // Keeps the subscription through pauses, with the callbacks of cudaProfilerStart and its like alone.
  void listen_to_profiler_calls();

  // Turns on all that a recording needs, but for the unified-memory counters. Without a subscription, calls come
  // from records. `late` means that CUDA has been running, maybe under another client.
  std::optional<Refusal> open(bool late, bool has_open_buffers);
  // Turns the same off. The kinds of record are left to a client that has taken them over.
  void close(bool taken_over);
  void unsubscribe();

  // After another client may have turned them off.
  void enable_records_again() const;
  // Makes CUPTI write a few records at once. False if it cannot.
  bool dump_devices() const;

  bool is_subscribed() const { return subscriber_ != nullptr; }
  bool tells_of_driver_start() const { return tells_of_driver_start_; }
  // Any thread may ask these two.
  bool has_had_callbacks() const { return had_callbacks_; }
  bool has_had_call_records() const { return had_call_records_; }

  const Cupti cupti;
  const TracedApis apis;
  CallTracer calls;
  UnifiedMemoryCounters um;

 private:
  void take_back_clock() const;
  std::optional<Refusal> enable_records(bool closes_buffers);
  void enable_callbacks();
  CUptiResult set_callbacks(bool on);
  void enable_call_records();
  void note_answer(Source source, CUptiResult answer);

  Hooks hooks_;
  Notes& notes_;
  CUpti_SubscriberHandle subscriber_;
  bool listens_ = false;
  bool tells_of_driver_start_ = false;
  std::atomic<bool> had_callbacks_{false};
  std::atomic<bool> had_call_records_{false};
};

}  // namespace memtoll::agent
