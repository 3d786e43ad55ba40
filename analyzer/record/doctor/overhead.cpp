#include "analyzer/record/doctor/overhead.hpp"

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <stdexcept>

#include "analyzer/record/doctor/driver.hpp"
#include "analyzer/record/run/environment.hpp"
#include "analyzer/record/run/isolated.hpp"
#include "memtoll/settings.hpp"

namespace memtoll::doctor {
namespace {

// The time of one call in each batch, by the fact that it serves.
using CallTimes = std::map<std::string_view, std::vector<Ns>>;

// A kernel that touches no memory, and runs for as many nanoseconds as it is told. The driver compiles it.
constexpr const char* kSpinKernel = R"(.version 6.0
.target sm_50
.address_size 64
.visible .entry spin(.param .u64 duration) {
  .reg .u64 %until, %time;
  .reg .pred %early;
  ld.param.u64 %until, [duration];
  mov.u64 %time, %globaltimer;
  add.u64 %until, %until, %time;
again:
  mov.u64 %time, %globaltimer;
  setp.lt.u64 %early, %time, %until;
  @%early bra again;
  ret;
}
)";

// Makes batches of small calls on the default stream. A batch stays below the depth at which the driver's queue blocks.
class CallProbe {
 public:
  CallProbe(const Driver& driver, int ordinal) : driver_(driver), gpu_(driver, ordinal, kCopyBytes) {
    void* module = nullptr;
    driver_.call_or_throw("cuModuleLoadData", &module, kSpinKernel);
    driver_.call_or_throw("cuModuleGetFunction", &spin_, module, "spin");
    for (void** event : {&began_, &ended_}) driver_.call_or_throw("cuEventCreate", event, 0U);
  }

  // Launches and copies queue up behind a busy GPU, as they do in a real program.
  void run_batches(CallTimes& times) const {
    const std::uint64_t buffer = gpu_.buffer();
    std::uint64_t duration = 0;
    void* argument = &duration;
    keep_busy();
    times[fact::launch_overhead_ns].push_back(
        time_calls("cuLaunchKernel", spin_, 1U, 1U, 1U, 1U, 1U, 1U, 0U, kStream, &argument, kNoExtra));
    keep_busy();
    driver_.call_or_throw("cuEventRecord", began_, kStream);
    times[fact::async_copy_overhead_ns].push_back(
        time_calls("cuMemcpyHtoDAsync_v2", buffer, pinned_.get(), kCopyBytes, kStream));
    driver_.call_or_throw("cuEventRecord", ended_, kStream);
    driver_.call_or_throw("cuStreamSynchronize", kStream);
    float milliseconds = 0;
    driver_.call_or_throw("cuEventElapsedTime", &milliseconds, began_, ended_);
    times[fact::gpu_copy_overhead_ns].push_back(static_cast<Ns>(milliseconds * kMillisecond / kCalls));
    times[fact::wait_overhead_ns].push_back(time_calls("cuStreamSynchronize", kStream));
    float value = 0;
    times[fact::blocking_copy_overhead_ns].push_back(time_calls("cuMemcpyDtoH_v2", &value, buffer, sizeof value));
  }

 private:
  static constexpr std::size_t kCopyBytes = 256;
  static constexpr int kCalls = 100;
  static constexpr void* kStream = nullptr;
  static constexpr void** kNoExtra = nullptr;

  void keep_busy() const {
    std::uint64_t duration = kMillisecond;
    void* argument = &duration;
    driver_.call_or_throw("cuLaunchKernel", spin_, 1U, 1U, 1U, 1U, 1U, 1U, 0U, kStream, &argument, kNoExtra);
  }

  // Looking the function up takes the same time with and without the agent, so it drops out of the difference.
  template <class... Arguments>
  Ns time_calls(const char* function, Arguments... arguments) const {
    const auto start = std::chrono::steady_clock::now();
    for (int count = 0; count < kCalls; ++count) driver_.call_or_throw(function, arguments...);
    return std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count() / kCalls;
  }

  const Driver& driver_;
  Gpu gpu_;
  std::shared_ptr<void> pinned_ = gpu_.pinned();
  void* spin_ = nullptr;
  void* began_ = nullptr;
  void* ended_ = nullptr;
};

void send_call_times(std::int32_t ordinal, const record::SendFact& send_fact) {
  constexpr int kBatches = 21;
  const Driver driver;
  driver.call_or_throw("cuInit", 0U);
  const CallProbe probe(driver, ordinal);
  CallTimes times;
  for (int batch = 0; batch < kBatches; ++batch) probe.run_batches(times);
  for (const auto& [key, batches] : times) {
    std::string text;
    for (const Ns time : batches) text += std::to_string(time) + " ";
    send_fact(ordinal, key, text);
  }
}

// The user's shell may hold settings that would pause the agent or change its cost.
void choose_recorder(const std::filesystem::path* agent, const std::filesystem::path& scratch) {
  using namespace setting;
  for (const char* name : {record::kInjectionVariable, paused, delay, duration, trigger_range, trigger_profiler_api,
                           max_size, no_host_sampling, setting::light}) {
    unsetenv(name);
  }
  if (agent != nullptr) record::inject(*agent, scratch);
}

Ns middle_time(std::vector<Ns> times) {
  if (times.empty()) throw std::runtime_error("the test program gave no times");
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

// The order of the processes cancels a steady drift, such as that of a GPU's clock as it warms up.
Facts measure_overhead(std::int32_t ordinal, const std::filesystem::path& agent, const std::filesystem::path& scratch,
                       std::chrono::seconds timeout) {
  CallTimes bare, recorded;
  for (const bool records : {false, true, true, false}) {
    const auto program = [&](const record::SendFact& send_fact) {
      choose_recorder(records ? &agent : nullptr, scratch);
      send_call_times(ordinal, send_fact);
    };
    record::ChildResult result = record::run_isolated(program, timeout);
    if (!result.failure.empty()) throw std::runtime_error(result.failure);
    for (const std::string_view key : kOverheads) {
      std::istringstream times(result.facts[ordinal].text(key));
      for (Ns time = 0; times >> time;) (records ? recorded : bare)[key].push_back(time);
    }
  }
  Facts overhead;
  for (const std::string_view key : kOverheads) {
    overhead.set(key, std::to_string(std::max<Ns>(middle_time(recorded[key]) - middle_time(bare[key]), 0)));
  }
  return overhead;
}

}  // namespace memtoll::doctor
