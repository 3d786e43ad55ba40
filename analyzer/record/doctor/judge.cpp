#include <fmt/core.h>

#include "analyzer/base/text.hpp"
#include "analyzer/model/timeline/rates.hpp"
#include "analyzer/record/doctor/diagnosis.hpp"
#include "analyzer/record/doctor/probe.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::doctor {
namespace {

void check_link(Diagnosis& diagnosis, std::int32_t ordinal, const Facts& gpu) {
  const std::string link = gpu.text(fact::link);
  const std::int64_t generation = gpu.number(fact::pcie_generation).value_or(0);
  const std::int64_t width = gpu.number(fact::pcie_width).value_or(0);
  if ((!link.empty() && link != "pcie") || generation == 0 || width == 0) return;
  const std::int64_t best_generation = gpu.number(fact::pcie_max_generation).value_or(generation);
  const std::int64_t best_width = gpu.number(fact::pcie_max_width).value_or(width);
  if (generation < best_generation || width < best_width) {
    diagnosis.add("link", CheckStatus::warning,
                  fmt::format("GPU {} can do PCIe {} x{}, but its link is PCIe {} x{}.", ordinal, best_generation,
                              best_width, generation, width),
                  "If copies matter, check the slot, the riser and the firmware's PCIe settings.");
  }
  const double carries = pcie_rate(generation, width);
  const auto measured = gpu.number(fact::pinned_htod_rate);
  if (measured && static_cast<double>(*measured) < carries / 2) {
    diagnosis.add("link", CheckStatus::warning,
                  fmt::format("Pinned copies to GPU {} reach {}, on a link that carries {}.", ordinal,
                              format_rate(static_cast<double>(*measured)), format_rate(carries)),
                  "Measure again when no other job uses the link, and from the GPU's own NUMA node.");
  }
}

void check_placement(Diagnosis& diagnosis, std::int32_t ordinal, const Facts& gpu) {
  const std::string node = gpu.text(fact::numa_node), allowed = diagnosis.machine.text(fact::cpu_numa_nodes);
  if (node.empty() || allowed.empty() || ("," + allowed + ",").find("," + node + ",") != std::string::npos) return;
  diagnosis.add(
      "numa", CheckStatus::warning,
      fmt::format("GPU {} is on NUMA node {}, but this process may only run on node {}.", ordinal, node, allowed),
      fmt::format("Start the job with `numactl --cpunodebind={0} --membind={0}`, or ask the scheduler for "
                  "CPUs near the GPU.",
                  node));
}

void check_mode(Diagnosis& diagnosis, std::int32_t ordinal, const Facts& gpu) {
  if (gpu.text(key::virtualization) == "vgpu") {
    diagnosis.add("virtual-gpu", CheckStatus::warning, fmt::format("GPU {} is a virtual GPU.", ordinal),
                  "Its host must enable profiling for it, and unified memory too if the program uses that.");
  }
  if (gpu.number(key::mps) == 1) {
    diagnosis.add("mps", CheckStatus::warning,
                  fmt::format("GPU {} is shared through MPS, so other processes' work stretches the times.", ordinal),
                  "Record one run with the GPU to itself.");
  }
}

}  // namespace

void check_gpu(Diagnosis& diagnosis, std::int32_t ordinal) {
  const Facts& gpu = diagnosis.gpus.at(ordinal);
  check_link(diagnosis, ordinal, gpu);
  check_placement(diagnosis, ordinal, gpu);
  check_mode(diagnosis, ordinal, gpu);
}

}  // namespace memtoll::doctor
