// The kinds of data that a capture can hold. Each is either recorded, or missing for a reason.
#pragma once
#include <array>
#include <cstdint>

#include "memtoll/words.hpp"

namespace memtoll {

enum class Source : std::uint8_t {
  copies,
  kernels,
  api_calls,
  allocations,
  stacks,
  nvtx,
  host_faults,
  um_migrations,
  um_gpu_faults,
  um_cpu_faults,
  um_thrashing,
  um_throttling,
  um_remote_maps,
  host_threads,
};
constexpr auto words_of(Source /*tag*/) {
  return std::array{"copies",       "kernels",       "api_calls",      "allocations",   "stacks",
                    "nvtx",         "host_faults",   "um_migrations",  "um_gpu_faults", "um_cpu_faults",
                    "um_thrashing", "um_throttling", "um_remote_maps", "host_threads"};
}

}  // namespace memtoll
