#include "memtoll/api.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace memtoll {
namespace {

using enum ApiRole;

// Names without their "cuda", "cu" or "hip". A final '*' matches any ending. The first match counts.
constexpr std::pair<std::string_view, ApiRole> kRoles[] = {
    {"Memcpy*", copy},
    {"Memset*", memset},
    {"Launch", launch},
    {"LaunchKernel*", launch},
    {"LaunchCooperativeKernel*", launch},
    {"LaunchGrid*", launch},
    {"ModuleLaunch*", launch},  // This and the next six are HIP's.
    {"ExtModuleLaunchKernel", launch},
    {"HccModuleLaunchKernel", launch},
    {"ExtLaunch*", launch},
    {"LaunchByPtr", launch},
    {"ExtMallocWithFlags", allocate},
    {"DrvMemcpy*", copy},
    {"GraphLaunch*", graph_launch},
    {"DeviceSynchronize", device_wait},
    {"ThreadSynchronize", device_wait},
    {"CtxSynchronize", device_wait},
    {"ExecutionCtxSynchronize", device_wait},
    {"StreamSynchronize", stream_wait},
    {"EventSynchronize", event_wait},
    {"StreamQuery", stream_poll},
    {"EventQuery", event_poll},
    {"EventRecord*", event_record},
    {"CtxRecordEvent", event_record},
    {"GreenCtxRecordEvent", event_record},
    {"ExecutionCtxRecordEvent", event_record},
    {"StreamWaitEvent", stream_wait_event},
    {"CtxWaitEvent", stream_wait_event},
    {"GreenCtxWaitEvent", stream_wait_event},
    {"ExecutionCtxWaitEvent", stream_wait_event},
    {"LaunchHostFunc", stream_stall},
    {"StreamAddCallback", stream_stall},
    {"StreamWaitValue*", stream_stall},
    {"StreamBatchMemOp", stream_stall},
    {"WaitExternalSemaphoresAsync", stream_stall},
    {"MallocHost", pin},
    {"HostAlloc", pin},
    {"HostMalloc", pin},
    {"HostRegister", pin},
    {"MemAllocHost", pin},
    {"MemHostAlloc", pin},
    {"MemHostRegister", pin},
    {"FreeHost", unpin},
    {"HostFree", unpin},
    {"HostUnregister", unpin},
    {"MemFreeHost", unpin},
    {"MemHostUnregister", unpin},
    {"Malloc*", allocate},
    {"MemAlloc*", allocate},
    {"Free*", free},
    {"MemFree*", free},
    {"MemPoolTrimTo", trim},
    {"DeviceGraphMemTrim", trim},
    {"MemCreate", vmm},
    {"MemMap", vmm},
    {"MemSetAccess", vmm},
    {"MemUnmap", vmm},
    {"MemRelease", vmm},
    {"MemPrefetch*", prefetch},
    {"MemDiscardAndPrefetch*", prefetch},
    {"MemAdvise", advise},
};

bool matches(std::string_view name, std::string_view pattern) {
  return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1)) : name == pattern;
}

}  // namespace

std::string_view plain_api_name(std::string_view name) {
  if (name.starts_with("__cuda")) name.remove_prefix(2);  // From CUDA 13, <<<...>>> calls __cudaLaunchKernel.
  return name.starts_with("cu") || name.starts_with("hip") ? name.substr(0, name.find('_')) : name;
}

ApiTraits api_traits(std::string_view name) {
  name = plain_api_name(name);
  const std::string_view prefix = name.starts_with("cuda") ? "cuda" : name.starts_with("hip") ? "hip" : "cu";
  if (!name.starts_with(prefix)) return {};
  ApiTraits traits{.async = name.ends_with("Async"),
                   .driver = prefix == "cu",
                   .batch = name.ends_with("BatchAsync"),
                   .context_wide = name.ends_with("CtxRecordEvent") || name.ends_with("CtxWaitEvent")};
  name.remove_prefix(prefix.size());
  for (const auto& [pattern, role] : kRoles) {
    if (matches(name, pattern)) {
      traits.role = role;
      break;
    }
  }
  return traits;
}

// These are the errors that cuda.h describes as leaving the context unusable. The runtime API uses the same numbers.
bool ends_context(std::int32_t result) {
  constexpr std::array kErrors{226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911};
  return result != 0 && std::ranges::binary_search(kErrors, result);
}

}  // namespace memtoll
