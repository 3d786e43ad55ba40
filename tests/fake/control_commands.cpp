// The script's calls to memtoll's C API, and a second client of CUPTI that acts like PyTorch's profiler.
#include <dlfcn.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "fake.hpp"
#include "memtoll/control.h"

namespace fake {
namespace {

template <class Function>
Function* from_cupti(const char* name) {
  void* cupti = dlopen(std::getenv("MEMTOLL_CUPTI"), RTLD_NOW);
  if (cupti == nullptr) fail(dlerror());
  return reinterpret_cast<Function*>(dlsym(cupti, name));
}
#define CUPTI(name) from_cupti<decltype(name)>(#name)

alignas(8) std::uint8_t memory[1 << 20];
std::atomic<int> copies_seen{0};

// Like Kineto, it ignores a buffer that it did not lend.
void count_copies(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer, std::size_t /*capacity*/,
                  std::size_t size) {
  CUpti_Activity* record = nullptr;
  while (buffer == memory && CUPTI(cuptiActivityGetNextRecord)(buffer, size, &record) == CUPTI_SUCCESS) {
    copies_seen += record->kind == CUPTI_ACTIVITY_KIND_MEMCPY ? 1 : 0;
  }
}

// Like PyTorch's profiler, this client never unsubscribes, gives up if its subscription is refused, and leaves CUPTI on
// a different clock.
void profiler(const Command& command) {
  static CUpti_SubscriberHandle handle = nullptr;
  if (command.subject == "stop") {
    for (const auto kind : {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_ACTIVITY_KIND_DRIVER}) {
      if (handle != nullptr) CUPTI(cuptiActivityDisable)(kind);
    }
    if (handle != nullptr) CUPTI(cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    const int copies = copies_seen.exchange(0);
    if (command.number("quiet") == 0) std::printf("profiler: %d\n", copies);
    return;
  }
  const CUpti_CallbackFunc ignore = [](void*, auto, auto, const void*) {};
  if (handle == nullptr && CUPTI(cuptiSubscribe)(&handle, ignore, nullptr) != CUPTI_SUCCESS) return;
  CUPTI(cuptiActivityRegisterTimestampCallback)
  ([]() -> std::uint64_t { return 3 * std::chrono::steady_clock::now().time_since_epoch().count(); });
  const CUpti_BuffersCallbackRequestFunc lend = [](std::uint8_t** buffer, std::size_t* size, std::size_t* /*records*/) {
    *buffer = memory;
    *size = sizeof memory;
  };
  CUPTI(cuptiActivityRegisterCallbacks)(lend, count_copies);
  CUPTI(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_MEMCPY);
}

void finish_kernels(const Command& command) {
  const std::uint64_t end = now();
  from_cupti<void(std::uint64_t, std::uint64_t)>("fake_cupti_finish_kernels")(end - command.number("us") * 1000, end);
}

void check(const Command& command, int answer) {
  if (std::cmp_not_equal(answer, command.number("gives", 1))) fail(command.verb + " gave " + std::to_string(answer));
}

}  // namespace

const Verbs& control_verbs() {
  using C = const Command&;
  static const Verbs& verbs = *new Verbs{
      {"start", [](C c) { check(c, memtoll_start()); }},
      {"stop", [](C c) { check(c, memtoll_stop()); }},
      {"is_recording", [](C c) { check(c, memtoll_is_recording()); }},
      {"toggle", [](C /*c*/) { memtoll_is_recording() != 0 ? memtoll_stop() : memtoll_start(); }},
      {"profiler", profiler},
      {"finish_kernels", finish_kernels},
      {"cupti_state", [](C /*c*/) { from_cupti<void()>("fake_cupti_print_state")(); }},
  };
  return verbs;
}

}  // namespace fake
