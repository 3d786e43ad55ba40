// The fake CUPTI's subscription, callbacks and small queries.
#include <cupti_version.h>

#include <array>
#include <cstdio>

#include "cupti.hpp"

namespace {

std::atomic<bool> subscribed{false};
std::atomic<CUpti_CallbackFunc> subscriber_function{nullptr};
std::atomic<void*> subscriber_data{nullptr};
std::array<std::array<std::atomic<bool>, 1024>, CUPTI_CB_DOMAIN_SIZE> enabled;

void deliver(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (enabled.at(domain).at(id)) subscriber_function.load()(subscriber_data, domain, id, data);
}

void disable_callbacks() {
  for (auto& domain : enabled) {
    for (auto& callback : domain) callback = false;
  }
}

constexpr fake::CuptiHooks kHooks{deliver, fake::add_record, [] {
                                    disable_callbacks();
                                    fake::stop_records();
                                  }};

}  // namespace

// For the script's `cupti_state`.
extern "C" void fake_cupti_print_state() {
  int callbacks = 0;
  for (const auto& domain : enabled) {
    for (const auto& callback : domain) callbacks += callback ? 1 : 0;
  }
  std::printf("subscribed=%d callbacks=%d records=%d\n", subscribed ? 1 : 0, callbacks, fake::count_enabled_records());
}

CUptiResult cuptiGetVersion(std::uint32_t* version) {
  *version = fake::driver().cupti_version;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** text) {
  constexpr std::pair<int, const char*> kNames[] = {
#include "results.inc"
  };
  for (const auto& [number, name] : kNames) {
    if (number != result) continue;
    *text = name;
    return CUPTI_SUCCESS;
  }
  return CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiGetTimestamp(std::uint64_t* time) {
  *time = fake::now();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc function, void* data) {
  MAY_REFUSE("");
  if (subscribed.exchange(true)) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  subscriber_function = function;
  subscriber_data = data;
  *handle = reinterpret_cast<CUpti_SubscriberHandle>(&subscribed);
  fake::driver().cupti_hooks = &kHooks;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle /*handle*/) {
  disable_callbacks();
  subscribed = false;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(std::uint32_t enable, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
  MAY_REFUSE("");
  if (handle == nullptr || domain >= enabled.size() || id >= enabled[domain].size())
    return CUPTI_ERROR_INVALID_PARAMETER;
  enabled[domain][id] = enable != 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, std::uint32_t id, const char** name) {
  for (const fake::CallbackName& known : fake::kCallbackNames) {
    if (known.domain != domain || known.id != id) continue;
    *name = known.name;
    return CUPTI_SUCCESS;
  }
  return CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, std::uint8_t per_thread, std::uint32_t* id) {
  if (stream == nullptr && context == nullptr) return CUPTI_ERROR_INVALID_STREAM;
  const std::uint32_t usual = per_thread != 0 ? fake::kPerThreadStream : fake::kNullStream;
  *id = stream != nullptr ? reinterpret_cast<std::uintptr_t>(stream) : usual;
  return CUPTI_SUCCESS;
}
