// How a GPU is joined to the host's memory. Other tools' captures often give no more than the GPU's name.
#pragma once
#include <cstdint>
#include <optional>

#include "analyzer/trace/trace.hpp"

namespace memtoll {

enum class LinkKind : std::uint8_t {
  pcie,
  coherent,    // The GPU has its own memory, and reaches all of the host's over NVLink-C2C, as on GH200.
  integrated,  // The GPU and the CPU have one memory, as on DGX Spark and Jetson.
};

const Facts& facts_of_gpu(const Trace& trace, std::int32_t device);  // Empty for a GPU that the capture does not list.

LinkKind link_kind(const Facts& gpu);

// The newest generation of PCIe that the GPU itself has, if that is known.
std::optional<std::int64_t> newest_pcie_generation(const Facts& gpu);

}  // namespace memtoll
