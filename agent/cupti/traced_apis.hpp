// The CUDA functions that the agent traces, looked up by name in whichever CUPTI library is loaded.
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
  bool is_counted = false;         // A light recording counts it between its windows too.
  bool resets_device = false;
  bool starts_profiler = false;
  bool stops_profiler = false;
  GraphStep graph_step = GraphStep::none;

  bool switches_profiler() const { return starts_profiler || stops_profiler; }
  // Whether to ask for activity records of this function when there are no callbacks. Polls are left out, because their
  // records cannot be merged into runs in time.
  bool needs_record() const { return api.traits.role != ApiRole::other && !is_poll(api.traits.role); }
  // A light recording sees a launch only in the driver's call, which the runtime's call contains. That halves the
  // callbacks of the most frequent call.
  bool is_traced_in_light_mode() const { return api.traits.role != ApiRole::launch || api.traits.driver; }
  bool is_traced() const {
    return api.traits.role != ApiRole::other || resets_device || switches_profiler() || graph_step != GraphStep::none;
  }
};

class TracedApis {
 public:
  explicit TracedApis(const Cupti& cupti);

  // Returns null for a function that the agent does not trace.
  const TracedApi* find(CUpti_CallbackDomain domain, CUpti_CallbackId id) const {
    const auto& apis = domain == CUPTI_CB_DOMAIN_RUNTIME_API ? runtime_ : driver_;
    return id < apis.size() && apis[id].is_traced() ? &apis[id] : nullptr;
  }

  // Sets the callbacks one by one, because enabling a whole domain would make each cudaGetDevice ten times slower.
  // Returns an error only if all of them fail.
  CUptiResult set_callbacks(const Cupti& cupti, CUpti_SubscriberHandle subscriber, bool on, bool light) const;
  void set_profiler_callbacks(const Cupti& cupti, CUpti_SubscriberHandle subscriber) const;
  // Traces calls with activity records, for when the agent cannot have callbacks.
  CUptiResult enable_records(const Cupti& cupti) const;
  static void disable_records(const Cupti& cupti);

 private:
  template <class Wanted, class Set>
  CUptiResult set_each(Wanted wanted, Set set) const;

  std::vector<TracedApi> runtime_;
  std::vector<TracedApi> driver_;
};

}  // namespace memtoll::agent
