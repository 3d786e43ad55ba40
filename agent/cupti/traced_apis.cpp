#include "cupti/traced_apis.hpp"

namespace memtoll::agent {
namespace {

// Ids are dense, and CUPTI 13.0 has about 800 of them.
constexpr CUpti_CallbackId kMaxCallbackId = 2048;

TracedApi from_name(std::string_view name) {
  const std::string_view plain = plain_api_name(name);
  TracedApi traced{.api = {plain, api_traits(name)},
                   .per_thread_stream = name.find("_pt") != std::string_view::npos,
                   .is_counted = is_counted(api_traits(name).role),
                   .resets_device = plain == "cudaDeviceReset",
                   .starts_profiler = plain == "cudaProfilerStart" || plain == "cuProfilerStart",
                   .stops_profiler = plain == "cudaProfilerStop" || plain == "cuProfilerStop",
                   .graph_step = graph_step(plain)};
  if (traced.is_traced()) traced.read = argument_reader(name);
  return traced;
}

// CUPTI's names are constants of its library, which is never unloaded.
std::vector<TracedApi> list(const Cupti& cupti, CUpti_CallbackDomain domain) {
  std::vector<TracedApi> apis;
  for (CUpti_CallbackId id = 1; id < kMaxCallbackId; ++id) {
    const char* name = nullptr;
    if (cupti.callback_name(domain, id, &name) != CUPTI_SUCCESS || name == nullptr) continue;
    apis.resize(id + 1);
    apis[id] = from_name(name);
  }
  return apis;
}

}  // namespace

TracedApis::TracedApis(const Cupti& cupti)
    : runtime_(list(cupti, CUPTI_CB_DOMAIN_RUNTIME_API)), driver_(list(cupti, CUPTI_CB_DOMAIN_DRIVER_API)) {}

template <class Wanted, class Set>
CUptiResult TracedApis::set_each(Wanted wanted, Set set) const {
  CUptiResult best = CUPTI_ERROR_INVALID_PARAMETER;
  for (const CUpti_CallbackDomain domain : {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_CB_DOMAIN_DRIVER_API}) {
    for (CUpti_CallbackId id = 1; id < kMaxCallbackId; ++id) {
      const TracedApi* traced = find(domain, id);
      if (traced == nullptr || !wanted(*traced)) continue;
      const CUptiResult result = set(domain, id);
      if (best != CUPTI_SUCCESS) best = result;
    }
  }
  return best;
}

CUptiResult TracedApis::set_callbacks(const Cupti& cupti, CUpti_SubscriberHandle subscriber, bool on,
                                      bool light) const {
  return set_each(
      [&](const TracedApi& traced) {
        return !traced.switches_profiler() && (!light || traced.is_traced_in_light_mode());
      },
      [&](auto domain, auto id) { return cupti.enable_callback(on ? 1 : 0, subscriber, domain, id); });
}

void TracedApis::set_profiler_callbacks(const Cupti& cupti, CUpti_SubscriberHandle subscriber) const {
  set_each([](const TracedApi& traced) { return traced.switches_profiler(); },
           [&](auto domain, auto id) { return cupti.enable_callback(1, subscriber, domain, id); });
}

// After torch.profiler has run, CUPTI accepts a request to enable a single function but gives no records for it. So
// enable all functions, and then disable the unwanted ones.
CUptiResult TracedApis::enable_records(const Cupti& cupti) const {
  const auto enable = [&](CUpti_ActivityKind kind, Cupti::EnableApi set, const std::vector<TracedApi>& apis) {
    if (set == nullptr) return CUPTI_ERROR_NOT_SUPPORTED;
    // Check first that single functions can be disabled. Otherwise all would stay enabled.
    if (const CUptiResult result = set(1, 0)) return result;
    if (const CUptiResult result = cupti.enable(kind)) return result;
    for (CUpti_CallbackId id = 1; id < apis.size(); ++id) {
      if (!apis[id].needs_record()) set(id, 0);
    }
    return CUPTI_SUCCESS;
  };
  const CUptiResult runtime = enable(CUPTI_ACTIVITY_KIND_RUNTIME, cupti.enable_runtime_api, runtime_);
  const CUptiResult driver = enable(CUPTI_ACTIVITY_KIND_DRIVER, cupti.enable_driver_api, driver_);
  return runtime == CUPTI_SUCCESS ? runtime : driver;
}

void TracedApis::disable_records(const Cupti& cupti) {
  cupti.disable(CUPTI_ACTIVITY_KIND_RUNTIME);
  cupti.disable(CUPTI_ACTIVITY_KIND_DRIVER);
}

}  // namespace memtoll::agent
