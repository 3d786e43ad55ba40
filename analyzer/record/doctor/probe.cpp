#include "analyzer/record/doctor/probe.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>

#include "analyzer/record/doctor/driver.hpp"
#include "memtoll/facts.hpp"
#include "memtoll/machine.hpp"

namespace memtoll::doctor {
namespace {

using record::SendFact;

// Values of CUdevice_attribute.
constexpr int kMultiprocessors = 16, kIntegrated = 18, kCopyEngines = 40, kPageableAccess = 88,
              kConcurrentManagedAccess = 89;
constexpr int kUsesHostPageTables = 100, kMpsEnabled = 133;

std::string uuid_of(const Driver& driver, int device) {
  std::array<unsigned char, 16> bytes{};
  driver.call_or_throw("cuDeviceGetUuid_v2", bytes.data(), device);
  std::string text = "GPU";
  for (std::size_t index = 0; index < bytes.size(); ++index) {
    const bool dash = index == 0 || (index >= 4 && index <= 10 && index % 2 == 0);
    text += fmt::format("{}{:02x}", dash ? "-" : "", bytes[index]);
  }
  return text;
}

void send_attributes(const Driver& driver, int ordinal, const SendFact& send_fact) {
  const auto attribute = [&, device = driver.device(ordinal)](int which, std::string_view name = {}) {
    int value = 0;
    const bool known = driver.library.call("cuDeviceGetAttribute", &value, which, device) == 0;
    if (known && !name.empty()) send_fact(ordinal, name, std::to_string(value));
    return known && value != 0;
  };
  attribute(kMultiprocessors, fact::multiprocessors);
  attribute(kCopyEngines, fact::copy_engines);
  attribute(kConcurrentManagedAccess, fact::concurrent_managed_access);
  attribute(kMpsEnabled, key::mps);
  const bool pageable = attribute(kPageableAccess, fact::pageable_memory_access);
  const bool page_tables = attribute(kUsesHostPageTables, fact::uses_host_page_tables);
  send_fact(ordinal, key::addressing, page_tables ? "ats" : pageable ? "hmm" : "none");
  if (attribute(kIntegrated)) send_fact(ordinal, fact::link, "integrated");
}

void describe_gpu(const Driver& driver, int ordinal, const SendFact& send_fact) {
  const int device = driver.device(ordinal);
  std::array<char, 256> text{};
  const int room = static_cast<int>(text.size()) - 1;
  driver.call_or_throw("cuDeviceGetName", text.data(), room, device);
  send_fact(ordinal, fact::name, text.data());
  send_fact(ordinal, fact::uuid, uuid_of(driver, device));
  std::size_t memory = 0;
  driver.call_or_throw("cuDeviceTotalMem_v2", &memory, device);
  send_fact(ordinal, fact::memory_bytes, std::to_string(memory));
  send_attributes(driver, ordinal, send_fact);
  if (driver.library.call("cuDeviceGetPCIBusId", text.data(), room, device) != 0) return;
  send_fact(ordinal, fact::pci_address, text.data());
  for (const machine::Fact& known : machine::pci_facts(text.data())) send_fact(ordinal, known.key, known.text());
}

// Returns bytes per second, as the median of five runs after one warm-up run. Only `act` is timed.
std::string rate_of(const std::function<std::shared_ptr<void>()>& prepare,
                    const std::function<void(std::shared_ptr<void>&)>& act) {
  std::array<double, 6> times{};
  for (double& taken : times) {
    std::shared_ptr<void> memory = prepare();
    const auto start = std::chrono::steady_clock::now();
    act(memory);
    taken = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(times.begin() + 1, times.end());
  return fmt::format("{:.0f}", kMeasuredBytes / std::max(times[3], 1e-9));
}

std::shared_ptr<void> filled(std::shared_ptr<void> memory, std::size_t bytes) {
  std::memset(memory.get(), 1, bytes);
  return memory;
}

}  // namespace

void describe_gpus(const SendFact& send_fact) {
  const Driver driver;
  int version = 0, count = 0;
  driver.call_or_throw("cuDriverGetVersion", &version);
  send_fact(kCpu, fact::cuda_driver_version, std::to_string(version));
  driver.call_or_throw("cuInit", 0U);
  driver.call_or_throw("cuDeviceGetCount", &count);
  for (int ordinal = 0; ordinal < count; ++ordinal) describe_gpu(driver, ordinal, send_fact);
}

void measure_rates(std::int32_t ordinal, const SendFact& send_fact) {
  const Driver driver;
  driver.call_or_throw("cuInit", 0U);
  const Gpu gpu(driver, ordinal, kMeasuredBytes);
  const auto both_ways = [&](std::string_view htod, std::string_view dtoh, const auto& memory) {
    send_fact(ordinal, htod, rate_of(memory, [&](const auto& host) { gpu.upload(host.get()); }));
    send_fact(ordinal, dtoh, rate_of(memory, [&](const auto& host) { gpu.download(host.get()); }));
  };
  const auto reused = [](const std::shared_ptr<void>& memory) {
    return [kept = filled(memory, kMeasuredBytes)] { return kept; };
  };
  both_ways(fact::pinned_htod_rate, fact::pinned_dtoh_rate, reused(gpu.pinned()));
  both_ways(fact::pageable_htod_rate, fact::pageable_dtoh_rate, reused(gpu.untouched()));
  both_ways(fact::untouched_htod_rate, fact::untouched_dtoh_rate, [&] { return gpu.untouched(); });
  send_fact(ordinal, fact::pinning_rate, rate_of([] { return nullptr; }, [&](auto& host) { host = gpu.pinned(); }));
}

void make_known_copies(std::int32_t ordinal) {
  const Driver driver;
  driver.call_or_throw("cuInit", 0U);
  const Gpu gpu(driver, ordinal, kSelfTestBytes);
  for (const std::shared_ptr<void>& host : {gpu.untouched(), gpu.pinned()}) {
    gpu.upload(host.get());
    gpu.download(host.get());
  }
}

}  // namespace memtoll::doctor
