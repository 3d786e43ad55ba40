// The fake libcuda: it loads the injection library, and answers questions about its GPUs.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <mutex>
#include <thread>

#include "fake.hpp"

namespace fake {
namespace {

constexpr int kMultiprocessors = 132;

struct Refusals {
  std::mutex mutex;
  std::map<std::string, std::pair<int, std::uint64_t>> answers;
};
Refusals& refusals = *new Refusals;

}  // namespace

void announce_gpus() {
  for (int gpu = 0; gpu <= driver().gpus; ++gpu) {  // The last is hidden by CUDA_VISIBLE_DEVICES.
    CUpti_ActivityDevice5 record{.kind = CUPTI_ACTIVITY_KIND_DEVICE,
                                 .globalMemoryBandwidth = 3'352'320'000,
                                 .globalMemorySize = 80ULL << 30,
                                 .numMemcpyEngines = 3,
                                 .numMultiprocessors = kMultiprocessors,
                                 .id = static_cast<std::uint32_t>(gpu),
                                 .name = "Fake GPU",
                                 .isCudaVisible = gpu < driver().gpus};
    for (int index = 0; index < 16; ++index) record.uuid.bytes[index] = static_cast<char>(0xA0 + index + gpu);
    emit(&record);
  }
}

Driver& driver() {
  static Driver state;
  return state;
}

std::uint64_t now() {
  if (const auto clock = driver().clock.load()) return clock();
  timespec time{};
  clock_gettime(CLOCK_REALTIME, &time);
  return time.tv_sec * 1'000'000'000ULL + time.tv_nsec;
}

void emit(const void* record, bool complete) {
  if (const CuptiHooks* cupti_hooks = driver().cupti_hooks)
    cupti_hooks->record(*static_cast<const CUpti_Activity*>(record), complete);
}

void start_driver() {
  static std::once_flag once;
  std::call_once(once, [] {
    const char* path = std::getenv("CUDA_INJECTION64_PATH");
    if (void* library = path != nullptr ? dlopen(path, RTLD_NOW) : nullptr) {
      if (void* entry = dlsym(library, "InitializeInjection")) reinterpret_cast<int (*)()>(entry)();
    }
    driver().started = true;
    announce_gpus();
    const CUpti_ResourceData data{};
    if (const CuptiHooks* cupti_hooks = driver().cupti_hooks) {
      cupti_hooks->callback(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, &data);
      cupti_hooks->callback(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED, &data);
    }
  });
}

void refuse(const std::string& what, int result, std::uint64_t times) {
  const std::lock_guard lock(refusals.mutex);
  refusals.answers[what] = {result, times};
}

CUptiResult answer(const std::string& what) {
  std::unique_lock lock(refusals.mutex);
  const auto found = refusals.answers.find(what);
  if (found == refusals.answers.end() || found->second.second == 0) return CUPTI_SUCCESS;
  --found->second.second;
  while (found->second.first == kHang) {
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    lock.lock();
  }
  return static_cast<CUptiResult>(found->second.first);
}

}  // namespace fake

using fake::driver;

CUresult cuDriverGetVersion(int* version) {
  *version = 13000;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = driver().gpus;
  return driver().started ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice /*device*/) {
  std::snprintf(name, size, "Fake GPU");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char* address, int size, CUdevice device) {
  std::snprintf(address, size, "00FF:%02X:00.0", device);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice /*device*/) {
  const bool on_coherent = attribute == CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS ||
                           attribute == CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES;
  *value = attribute == CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS || (on_coherent && driver().coherent) ? 1 : 0;
  if (attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *value = fake::kMultiprocessors;
  return CUDA_SUCCESS;
}
