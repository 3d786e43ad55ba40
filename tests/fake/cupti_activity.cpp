// The fake CUPTI's activity records and buffers.
#include <unistd.h>

#include <bitset>
#include <cstring>
#include <mutex>
#include <utility>
#include <vector>

#include "cupti.hpp"

namespace {

struct Buffer {
  std::uint8_t* bytes = nullptr;
  std::size_t capacity = 0;
  std::size_t size = 0;
  bool complete = true;
};

// The lock is also held during the client's buffer callbacks. So a client that flushes from a callback hangs, as it
// would with the real CUPTI.
struct State {
  std::mutex mutex;
  pid_t process = getpid();
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::bitset<CUPTI_ACTIVITY_KIND_COUNT> kinds;
  std::bitset<16> um_kinds;
  std::bitset<1024> runtime_calls;
  std::bitset<1024> driver_calls;
  bool calls_muted = false;  // After the whole kind has been disabled, enabling a single function gives no records.
  Buffer open;
  std::vector<Buffer> held;
  // Keeps the names reachable for LeakSanitizer, because a buffer may never reach the client that would free them.
  std::vector<const char*> device_names;
};
State& state = *new State;

// Returns a record's size in the simulated CUPTI version. Newer versions added fields at the end.
std::size_t size_of(CUpti_ActivityKind kind) {
  const std::uint32_t version = fake::driver().cupti_version;
  switch (kind) {
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return version >= 26 ? sizeof(CUpti_ActivityMemcpy6) : sizeof(CUpti_ActivityMemcpy5);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return sizeof(CUpti_ActivityMemcpyPtoP4);
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return sizeof(CUpti_ActivityMemset4);
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return version >= 130000 ? sizeof(CUpti_ActivityKernel10) : sizeof(CUpti_ActivityKernel9);
    case CUPTI_ACTIVITY_KIND_MEMORY2:
      return version >= 24 ? sizeof(CUpti_ActivityMemory4) : sizeof(CUpti_ActivityMemory3);
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
      return version >= 26 ? sizeof(CUpti_ActivityUnifiedMemoryCounter3) : sizeof(CUpti_ActivityUnifiedMemoryCounter2);
    case CUPTI_ACTIVITY_KIND_DEVICE:
      return version >= 20 ? sizeof(CUpti_ActivityDevice5) : sizeof(CUpti_ActivityDevice4);
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
      return version >= 21 ? sizeof(CUpti_ActivityGraphTrace2) : sizeof(CUpti_ActivityGraphTrace);
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER:
      return sizeof(CUpti_ActivityAPI);
    default:
      fake::fail("a record of an unknown kind");
  }
}

void hand_over(const Buffer& buffer) { state.complete(nullptr, 0, buffer.bytes, buffer.capacity, buffer.size); }

void close_buffer() {
  const Buffer buffer = std::exchange(state.open, {});
  if (buffer.bytes != nullptr) buffer.complete ? hand_over(buffer) : state.held.push_back(buffer);
}

bool is_wanted(const CUpti_Activity& record) {
  if (state.request == nullptr) return false;
  if (record.kind == CUPTI_ACTIVITY_KIND_RUNTIME || record.kind == CUPTI_ACTIVITY_KIND_DRIVER) {
    const auto& calls = record.kind == CUPTI_ACTIVITY_KIND_RUNTIME ? state.runtime_calls : state.driver_calls;
    return !state.calls_muted && calls[reinterpret_cast<const CUpti_ActivityAPI&>(record).cbid];
  }
  if (record.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && fake::driver().graphs_stay_traced) {
    if (reinterpret_cast<const CUpti_ActivityKernel10&>(record).graphId != 0) return true;
  }
  if (!state.kinds[record.kind]) return false;
  return record.kind != CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER ||
         state.um_kinds[reinterpret_cast<const CUpti_ActivityUnifiedMemoryCounter3&>(record).counterKind];
}

void set_kind(CUpti_ActivityKind kind, bool on) {
  const std::lock_guard lock(state.mutex);
  if (kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE) {
    if (fake::driver().launched_graph) fake::fail("graph tracing changed beside a graph, which crashes CUPTI");
    fake::driver().whole_graphs = on;
  }
  if (kind != CUPTI_ACTIVITY_KIND_RUNTIME && kind != CUPTI_ACTIVITY_KIND_DRIVER) {
    state.kinds[kind] = on;
    return;
  }
  auto& calls = kind == CUPTI_ACTIVITY_KIND_RUNTIME ? state.runtime_calls : state.driver_calls;
  on ? calls.set() : calls.reset();
  state.calls_muted = !on;
  fake::driver().records_calls = true;
}

CUptiResult enable_call(std::bitset<1024>& calls, CUpti_CallbackId id, std::uint8_t enable) {
  const std::lock_guard lock(state.mutex);
  calls.set(id, enable != 0);
  fake::driver().records_calls = true;
  return CUPTI_SUCCESS;
}

}  // namespace

int fake::count_enabled_records() {
  const std::lock_guard lock(state.mutex);
  return static_cast<int>(state.kinds.count() + state.runtime_calls.count() + state.driver_calls.count());
}

void fake::add_record(const CUpti_Activity& record, bool complete) {
  const std::lock_guard lock(state.mutex);
  if (!is_wanted(record)) return;
  const std::size_t size = size_of(record.kind);
  Buffer& buffer = state.open;
  if (buffer.size + size > buffer.capacity) {
    close_buffer();
    std::size_t max_records = 0;
    state.request(&buffer.bytes, &buffer.capacity, &max_records);
    if (buffer.bytes == nullptr) fail("a buffer was refused, which crashes CUPTI before 12.9");
  }
  std::memcpy(buffer.bytes + buffer.size, &record, size);
  if (record.kind == CUPTI_ACTIVITY_KIND_DEVICE && fake::driver().cupti_version >= 130000) {
    auto& device = *reinterpret_cast<CUpti_ActivityDevice5*>(buffer.bytes + buffer.size);
    device.name = strdup(device.name);  // For the client to free.
    if (fake::driver().excuses_leaks) state.device_names.push_back(device.name);
  }
  buffer.size += size;
  buffer.complete = buffer.complete && complete;
}

// Kernels that were running get their times, and their buffers can be delivered.
extern "C" void fake_cupti_finish_kernels(std::uint64_t start, std::uint64_t end) {
  const std::lock_guard lock(state.mutex);
  const auto finish = [&](Buffer& buffer) {
    for (CUpti_Activity* at = nullptr; cuptiActivityGetNextRecord(buffer.bytes, buffer.size, &at) == CUPTI_SUCCESS;) {
      auto& kernel = reinterpret_cast<CUpti_ActivityKernel9&>(*at);
      if (at->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL || kernel.start != 0) continue;
      kernel.start = start;
      kernel.end = end;
    }
    buffer.complete = true;
  };
  finish(state.open);
  for (Buffer& buffer : std::exchange(state.held, {})) {
    finish(buffer);
    hand_over(buffer);
  }
}

void fake::stop_records() {
  const std::lock_guard lock(state.mutex);
  state.kinds.reset();
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute /*attribute*/, std::size_t* size, void* value) {
  return size != nullptr && value != nullptr ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  MAY_REFUSE("");
  const std::lock_guard lock(state.mutex);
  state.request = request;
  state.complete = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  MAY_REFUSE(":" + std::to_string(kind));
  if (kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER && !fake::driver().started) return CUPTI_ERROR_NOT_READY;
  // On an H100, CUPTI 13.0 survived this most of the time, but not always.
  const bool of_gpu_work = kind != CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER && kind != CUPTI_ACTIVITY_KIND_DEVICE;
  if (of_gpu_work && fake::driver().fragile && fake::driver().threads_giving_work > 0)
    fake::fail("records were enabled during a call");
  set_kind(kind, true);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  MAY_REFUSE(":" + std::to_string(kind));
  set_kind(kind, false);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableAndDump(CUpti_ActivityKind kind) {
  const CUptiResult result = cuptiActivityEnable(kind);
  if (result == CUPTI_SUCCESS && kind == CUPTI_ACTIVITY_KIND_DEVICE) fake::announce_gpus();
  return result;
}

CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId id, std::uint8_t enable) {
  MAY_REFUSE("");
  return enable_call(state.runtime_calls, id, enable);
}

CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId id, std::uint8_t enable) {
  MAY_REFUSE("");
  return enable_call(state.driver_calls, id, enable);
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
  fake::driver().clock = clock;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type) {
  fake::driver().system_thread_ids = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig* configs,
                                                       std::uint32_t count) {
  MAY_REFUSE("");
  std::bitset<16> kinds;
  for (std::uint32_t index = 0; index < count; ++index) {
    MAY_REFUSE(":" + std::to_string(configs[index].kind));
    kinds[configs[index].kind] = configs[index].enable != 0;
  }
  const std::lock_guard lock(state.mutex);
  if (state.kinds[CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER]) return CUPTI_ERROR_INVALID_OPERATION;
  state.um_kinds = kinds;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(std::uint32_t flags) {
  if (getpid() != state.process) fake::fail("a flush in a forked child, which hangs the real CUPTI");
  MAY_REFUSE("");
  const std::lock_guard lock(state.mutex);
  const bool forced = (flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) != 0;
  if (forced || state.open.complete) close_buffer();
  if (forced) {
    for (const Buffer& buffer : std::exchange(state.held, {})) hand_over(buffer);
  }
  fake::driver().flushed_at = fake::driver().held_clock.load();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(std::uint8_t* buffer, std::size_t size, CUpti_Activity** record) {
  std::uint8_t* next =
      *record == nullptr ? buffer : reinterpret_cast<std::uint8_t*>(*record) + size_of((*record)->kind);
  if (next >= buffer + size) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, std::uint32_t /*stream*/, std::size_t* dropped) {
  MAY_REFUSE("");
  *dropped = fake::driver().dropped_records.exchange(0);
  return CUPTI_SUCCESS;
}
