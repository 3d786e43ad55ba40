// The CUDA functions that the agent follows, found by name in whichever CUPTI is loaded.
#pragma once
#include <vector>

#include "cupti/arguments.hpp"
#include "cupti/graph_watch.hpp"
#include "cupti/library.hpp"
#include "store/records.hpp"

namespace memtoll::agent {

struct TracedApi {
  Api api;
  ArgumentReader read = nullptr;
  bool per_thread_stream = false;  // The null stream means the calling thread's own.
  bool resets_device = false;
  bool starts_profiler = false;
  bool stops_profiler = false;
  GraphStep graph_step = GraphStep::none;

  bool switches_profiler() const { return starts_profiler || stops_profiler; }
  // Polls are left out, since their records cannot be folded in time.
  bool needs_record() const { return api.traits.role != ApiRole::other && !is_poll(api.traits.role); }
  bool followed() const {
    return api.traits.role != ApiRole::other || resets_device || switches_profiler() || graph_step != GraphStep::none;
  }
};

class TracedApis {
 public:
  explicit TracedApis(const Cupti& cupti);

  // Null for a function that is not followed.
  const TracedApi* find(CUpti_CallbackDomain domain, CUpti_CallbackId id) const {
    const auto& apis = domain == CUPTI_CB_DOMAIN_RUNTIME_API ? runtime_ : driver_;
    return id < apis.size() && apis[id].followed() ? &apis[id] : nullptr;
  }

  // One by one, because a whole domain would make each cudaGetDevice ten times slower. Fails only if all do.
  CUptiResult set_callbacks(const Cupti& cupti, CUpti_SubscriberHandle subscriber, bool on) const;
  void set_profiler_callbacks(const Cupti& cupti, CUpti_SubscriberHandle subscriber) const;
  // Activity records in the place of callbacks.
  CUptiResult enable_records(const Cupti& cupti) const;
  static void disable_records(const Cupti& cupti);

 private:
  template <class Wanted, class Set>
  CUptiResult set_each(Wanted wanted, Set set) const;

  std::vector<TracedApi> runtime_;
  std::vector<TracedApi> driver_;
};

}  // namespace memtoll::agent
