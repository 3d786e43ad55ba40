// One CUDA call of a script, with the callbacks around it.
#pragma once
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <thread>

#include "fake.hpp"

namespace fake {

inline constexpr std::uint64_t kHostAddress = 0x7100'0000'0000;
inline constexpr std::uint64_t kDeviceAddress = 0x7200'0000'0000;

// Takes CUPTI's full name for a function, or a name without a suffix. The latter selects the driver's "_v2" or the
// runtime's first version.
inline const CallbackName& function_named(const std::string& name) {
  const std::string wanted = parameters_of(name + "_v2") != nullptr ? name + "_v2" : name;
  for (const CallbackName& known : kCallbackNames) {
    if (wanted == known.name) return known;
  }
  for (const CallbackName& known : kCallbackNames) {
    if (std::string_view(known.name).starts_with(name + "_v")) return known;
  }
  fail("no function " + name);
}

// The correlation id and the times of a call's GPU work.
struct Work {
  std::uint32_t correlation;
  std::uint64_t start;
  std::uint64_t end;
};

class Call {
 public:
  Call(const Command& command, const std::string& usual, const char* driver_call = nullptr)
      : function_(function_named(command.text("api", usual))),
        inner_(driver_call != nullptr && function_.domain == CUPTI_CB_DOMAIN_RUNTIME_API ? &function_named(driver_call)
                                                                                         : nullptr),
        has_driver_call_(driver_call != nullptr),
        count_(command.number("count", 1)),
        busy_(command.number("us") * 1000),
        gpu_(command.number("gpu_us") * 1000),
        skew_(std::stoll(command.text("skew_us", "0")) * 1000),
        reversed_(command.number("reversed") != 0),
        result_(static_cast<int>(command.number("result"))),
        timed_(command.number("timed", 1) != 0),
        captured_(command.number("captured") != 0),
        device_(command.number("device")),
        stream_(command.number("stream", kNullStream)) {
    values = {.address = command.number("address", kDeviceAddress),
              .bytes = command.number("bytes", 4096),
              .rows = command.number("rows", 1),
              .stream = command.number("stream"),  // A stream's handle is its id.
              .event = command.number("event"),
              .device = static_cast<int>(device_),
              .advice = static_cast<int>(command.number("advice")),
              .flags = static_cast<unsigned>(command.number("flags"))};
  }

  void make(
      const std::function<void(const Work&)>& record, const std::function<void()>& inside = [] {}) const {
    const auto make_all = [&](const void* parameters) {
      for (std::uint64_t made = 0; made < count_; ++made) once(parameters, record, inside);
    };
    const WithParameters with = parameters_of(function_.name);
    with != nullptr ? with(values, make_all) : make_all(nullptr);
  }

  template <class Record>
  Record placed(Record record, const Work& work) const {
    record.start = work.start;
    record.end = work.end;
    record.deviceId = device_;
    record.contextId = device_ + 1;
    record.streamId = stream_;
    record.correlationId = work.correlation;
    return record;
  }

  Values values;

 private:
  // A runtime call and the driver call inside it share a correlation id.
  void once(const void* parameters, const std::function<void(const Work&)>& record,
            const std::function<void()>& inside) const {
    std::uint32_t id = ++driver().correlation;
    if (id == 0) id = ++driver().correlation;
    notify(&function_, CUPTI_API_ENTER, id, parameters);
    notify(inner_, CUPTI_API_ENTER, id, nullptr);
    const std::uint64_t start = now();
    const int gives_work = has_driver_call_ ? 1 : 0;
    driver().threads_giving_work += gives_work;
    inside();
    if (busy_ != 0) std::this_thread::sleep_for(std::chrono::nanoseconds(busy_));
    const std::uint64_t end = gpu_ != 0 ? start + gpu_ : now();
    if (result_ == 0 && !captured_) record(timed_ ? on_gpu_clock({id, start, end}) : Work{id, 0, 0});
    driver().threads_giving_work -= gives_work;
    for (const CallbackName* function : {inner_, &function_}) record_call(function, id, start);
    notify(inner_, CUPTI_API_EXIT, id, nullptr);
    notify(&function_, CUPTI_API_EXIT, id, parameters);
  }

  Work on_gpu_clock(const Work& work) const {
    return {work.correlation, work.start + skew_, reversed_ ? work.start + skew_ - 1 : work.end + skew_};
  }

  void record_call(const CallbackName* function, std::uint32_t id, std::uint64_t start) const {
    if (function == nullptr || !driver().records_calls) return;
    const bool runtime = function->domain == CUPTI_CB_DOMAIN_RUNTIME_API;
    const CUpti_ActivityAPI record{
        .kind = runtime ? CUPTI_ACTIVITY_KIND_RUNTIME : CUPTI_ACTIVITY_KIND_DRIVER,
        .cbid = function->id,
        .start = start,
        .end = now(),
        .threadId = static_cast<std::uint32_t>(driver().system_thread_ids ? syscall(SYS_gettid) : pthread_self()),
        .correlationId = id,
        .returnValue = static_cast<std::uint32_t>(result_)};
    emit(&record);
  }

  void notify(const CallbackName* function, CUpti_ApiCallbackSite site, std::uint32_t id,
              const void* parameters) const {
    const CuptiHooks* cupti_hooks = driver().cupti_hooks;
    if (function == nullptr || cupti_hooks == nullptr) return;
    int result = result_;
    const CUpti_CallbackData data{.callbackSite = site,
                                  .functionName = function->name,
                                  .functionParams = parameters,
                                  .functionReturnValue = &result,
                                  .context = reinterpret_cast<CUcontext>(0x1000),
                                  .contextUid = device_ + 1,
                                  .correlationId = id};
    errno = EDOM;
    cupti_hooks->callback(function->domain, function->id, &data);
    if (errno != EDOM) fail("a callback changed errno");
  }

  const CallbackName& function_;
  const CallbackName* inner_;
  bool has_driver_call_;  // True of copies, memsets and launches.
  std::uint64_t count_;
  std::uint64_t busy_;
  std::uint64_t gpu_;
  std::int64_t skew_;
  bool reversed_;
  int result_;
  bool timed_;
  bool captured_;
  std::uint32_t device_;
  std::uint32_t stream_;
};

}  // namespace fake
