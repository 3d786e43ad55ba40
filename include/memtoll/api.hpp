// What a CUDA call does, judged by its name. The agent traces exactly the calls that have a role.
#pragma once
#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace memtoll {

enum class ApiRole : std::uint8_t {
  other,
  copy,
  memset,
  launch,
  graph_launch,
  device_wait,
  stream_wait,
  event_wait,
  stream_poll,
  event_poll,
  event_record,
  stream_wait_event,  // Orders GPU work; the host does not wait.
  stream_stall,       // Stops a stream until a host function returns, or a value or a semaphore is set.
  allocate,           // Device or managed memory.
  free,
  trim,  // Gives a pool's unused memory back. Unlike a free, it does not wait for the GPU.
  pin,   // Allocates or registers page-locked memory.
  unpin,
  vmm,  // cuMemCreate, cuMemMap, cuMemSetAccess, cuMemUnmap and cuMemRelease.
  prefetch,
  advise,
};

constexpr bool is_poll(ApiRole role) { return role == ApiRole::stream_poll || role == ApiRole::event_poll; }

// Whether the host waits for the GPU in such a call.
constexpr bool is_wait(ApiRole role) {
  return role == ApiRole::device_wait || role == ApiRole::stream_wait || role == ApiRole::event_wait || is_poll(role);
}

// A wait that blocks. Polls never do, and their number depends on timing.
constexpr bool is_synchronization(ApiRole role) { return is_wait(role) && !is_poll(role); }

// Whether a light recording counts every such call. It sees the others only in its windows, or if they fail.
constexpr bool is_counted(ApiRole role) {
  constexpr std::array kCounted{ApiRole::copy, ApiRole::graph_launch, ApiRole::allocate, ApiRole::free,
                                ApiRole::trim, ApiRole::pin,          ApiRole::unpin,    ApiRole::vmm};
  return is_wait(role) || std::ranges::find(kCounted, role) != kCounted.end();
}

struct ApiTraits {
  ApiRole role = ApiRole::other;
  bool async = false;         // The name ends in "Async". Such a copy of pageable memory still blocks.
  bool driver = false;        // cuXxx rather than cudaXxx.
  bool batch = false;         // One call names many pieces of memory.
  bool context_wide = false;  // It records or awaits an event for all streams of a context, and so names no stream.
};

// Drops the version and stream suffixes, from the first underscore on: cudaMemcpyAsync_ptsz_v7000 becomes
// cudaMemcpyAsync, and cuMemcpyHtoD_v2 becomes cuMemcpyHtoD.
std::string_view plain_api_name(std::string_view name);

// Takes a name with or without those suffixes.
ApiTraits api_traits(std::string_view name);

// Whether this error code leaves the context unusable, so that all its later work fails too.
bool ends_context(std::int32_t result);

}  // namespace memtoll
