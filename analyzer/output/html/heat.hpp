// Unified memory's faults and migrations, by address and time.
#pragma once
#include <array>
#include <cstdint>
#include <vector>

#include "analyzer/trace/trace.hpp"

namespace memtoll::html {

// Faults are counted, and migrations are in bytes.
enum class Layer : std::uint8_t { gpu_faults, cpu_faults, to_gpu, to_host };
constexpr auto words_of(Layer /*tag*/) { return std::array{"gpuFaults", "cpuFaults", "toGpu", "toHost"}; }

// Buffers lie far apart and faults come in bursts, so an axis has only the slots in which something happened.
struct HeatAxis {
  unsigned shift = 0;                // A slot covers 2^shift bytes or nanoseconds.
  std::vector<std::uint64_t> slots;  // Values >> shift, rising.

  void include(std::uint64_t first, std::uint64_t last, std::size_t most_slots);  // Slots double in size to fit.
  std::size_t slot_of(std::uint64_t value) const;  // The next slot, if the value has none.
};

struct Heat {
  static constexpr std::size_t kMostColumns = 192;

  HeatAxis rows;
  HeatAxis columns;                                               // Time since the origin that heat_of() was given.
  std::array<std::vector<std::uint64_t>, kCountOf<Layer>> cells;  // Row by row.
};

// The result has no rows if nothing faulted or migrated.
Heat heat_of(const Trace& trace, Ns origin);

}  // namespace memtoll::html
