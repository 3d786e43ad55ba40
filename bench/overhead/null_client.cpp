// A CUPTI client that asks for the same records and callbacks as the agent, and discards them: the cost of CUPTI alone.
// NULL_CLIENT_VARIANT changes one thing, to show what that costs: no-callbacks, no-kernels or zeroed-buffers.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <stdexcept>
#include <string_view>
#include <thread>
#include <vector>

#include "cupti/buffers.hpp"
#include "cupti/graph_watch.hpp"
#include "cupti/library.hpp"
#include "cupti/search.hpp"
#include "memtoll/api.hpp"

namespace memtoll::agent {
namespace {

constexpr auto kTick = std::chrono::milliseconds(20);
constexpr int kTicksBetweenFlushes = 10;
constexpr int kLoansBetweenFlushes = 16;
constexpr CUpti_CallbackId kMaxCallbackId = 2048;
constexpr auto kZeroedBuffers = CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER;
constexpr auto kPerThreadBuffers = static_cast<CUpti_ActivityAttribute>(9);

struct Client {
  Cupti cupti;
  std::mutex mutex;
  std::vector<std::uint8_t*> spare;
  std::atomic<int> loans{0};
  std::atomic<std::size_t> bytes{0};
  std::atomic<bool> driver_started{false};
  std::atomic<bool> stopping{false};
  bool zeroes_buffers = false;
  std::thread flusher;
};
Client* client = nullptr;  // Never destroyed: CUPTI may return buffers while the process exits.

void require(CUptiResult result) {
  if (result != CUPTI_SUCCESS) throw std::runtime_error(client->cupti.describe(result));
}

void lend(std::uint8_t** bytes, std::size_t* size, std::size_t* max_records) {
  const std::lock_guard lock(client->mutex);
  if (client->spare.empty()) client->spare.push_back(new std::uint8_t[Buffers::kSize]());
  *bytes = client->spare.back();
  *size = Buffers::kSize;
  *max_records = 0;
  client->spare.pop_back();
  ++client->loans;
}

void take_back(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* bytes, std::size_t /*capacity*/,
               std::size_t size) {
  client->bytes += size;
  if (client->zeroes_buffers) std::fill_n(bytes, Buffers::kSize, 0);
  const std::lock_guard lock(client->mutex);
  client->spare.push_back(bytes);
}

// As in the agent, a refusal is no reason to stop.
void enable_unified_memory() {
  std::vector<CUpti_ActivityUnifiedMemoryCounterConfig> configs;
  for (int kind = 1; kind <= CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_REMOTE_MAP; ++kind) {
    configs.push_back({.scope = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_SINGLE_DEVICE,
                       .kind = static_cast<CUpti_ActivityUnifiedMemoryCounterKind>(kind),
                       .deviceId = 0,
                       .enable = 1});
  }
  if (client->cupti.configure_um(configs.data(), configs.size()) != CUPTI_SUCCESS) return;
  client->cupti.enable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
}

void on_callback(void* /*self*/, CUpti_CallbackDomain domain, CUpti_CallbackId /*id*/, const void* /*data*/) {
  if (domain == CUPTI_CB_DOMAIN_RESOURCE && !client->driver_started.exchange(true)) enable_unified_memory();
}

void enable_records(std::string_view variant) {
  const Cupti& cupti = client->cupti;
  std::uint8_t per_thread = cupti.version >= kCupti12_8 ? 1 : 0;
  std::size_t size = sizeof per_thread;
  cupti.set_attribute(kPerThreadBuffers, &size, &per_thread);
  std::uint8_t zeroed = 1;
  client->zeroes_buffers = variant == "zeroed-buffers";
  if (client->zeroes_buffers) require(cupti.set_attribute(kZeroedBuffers, &size, &zeroed));
  require(cupti.register_buffers(lend, take_back));
  for (const auto kind : {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET,
                          CUPTI_ACTIVITY_KIND_MEMORY2}) {
    require(cupti.enable(kind));
  }
  if (variant != "no-kernels") require(cupti.enable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
  cupti.enable(CUPTI_ACTIVITY_KIND_DEVICE);
}

void enable_calls(CUpti_SubscriberHandle subscriber, std::string_view variant) {
  for (const CUpti_CallbackDomain domain : {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_CB_DOMAIN_DRIVER_API}) {
    for (CUpti_CallbackId id = 1; id < kMaxCallbackId; ++id) {
      const char* name = nullptr;
      if (client->cupti.callback_name(domain, id, &name) != CUPTI_SUCCESS || name == nullptr) continue;
      const ApiRole role = api_traits(name).role;
      const bool followed = role != ApiRole::other || graph_step(plain_api_name(name)) != GraphStep::none;
      if (!followed || (variant == "no-kernels" && role == ApiRole::launch)) continue;
      client->cupti.enable_callback(1, subscriber, domain, id);
    }
  }
}

void keep_flushing() {
  for (int ticks = 1; !client->stopping; ++ticks) {
    std::this_thread::sleep_for(kTick);
    if (!client->driver_started || (ticks < kTicksBetweenFlushes && client->loans < kLoansBetweenFlushes)) continue;
    ticks = 0;
    client->loans = 0;
    client->cupti.flush_all(0);
  }
}

void finish() {
  client->stopping = true;
  client->flusher.join();
  client->cupti.flush_all(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  std::fprintf(stderr, "null client: discarded %zu bytes\n", client->bytes.load());
}

Cupti load() {
  std::string story = "found no CUPTI";
  for (const std::string& name : cupti_candidates()) {
    try {
      if (Cupti cupti(name); !cupti.too_old) return cupti;
    } catch (const std::runtime_error& error) {
      story.append("; ").append(error.what());
    }
  }
  throw std::runtime_error(story);
}

void start() {
  const char* chosen = std::getenv("NULL_CLIENT_VARIANT");
  const std::string_view variant = chosen != nullptr ? chosen : "";
  client = new Client{.cupti = load()};
  CUpti_SubscriberHandle subscriber = nullptr;
  require(client->cupti.subscribe(&subscriber, on_callback, nullptr));
  enable_records(variant);
  for (const auto id : {CUPTI_CBID_RESOURCE_CONTEXT_CREATED, CUPTI_CBID_RESOURCE_CU_INIT_FINISHED}) {
    client->cupti.enable_callback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, id);
  }
  if (variant != "no-callbacks") enable_calls(subscriber, variant);
  client->flusher = std::thread(keep_flushing);
  std::atexit(finish);
}

}  // namespace
}  // namespace memtoll::agent

// A failure ends the program, which would otherwise be timed as if it were traced.
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  try {
    if (memtoll::agent::client == nullptr) memtoll::agent::start();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "null client: %s\n", error.what());
    std::_Exit(1);
  }
  return 1;
}
