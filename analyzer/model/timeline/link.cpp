#include "analyzer/model/timeline/link.hpp"

#include <algorithm>
#include <string>

#include "analyzer/base/function_names.hpp"
#include "memtoll/facts.hpp"

namespace memtoll {
namespace {

// With a space around each word, so that "A10" can be told from "A100".
std::string spaced_name(const Facts& gpu) {
  std::string name = ' ' + gpu.text(fact::name) + ' ';
  std::ranges::replace(name, '-', ' ');
  return name;
}

}  // namespace

const Facts& facts_of_gpu(const Trace& trace, std::int32_t device) {
  static const Facts none;
  const auto found = trace.devices.find(device);
  return found == trace.devices.end() ? none : found->second;
}

LinkKind link_kind(const Facts& gpu) {
  const std::string link = gpu.text(fact::link);
  const std::string name = spaced_name(gpu);
  if (link == "integrated" || contains_any(name, {" GB10 ", " Orin ", " Thor ", " Xavier ", " Tegra "}))
    return LinkKind::integrated;
  const bool coherent = link == "nvlink-c2c" || contains_any(name, {" GH200 ", " GB200 ", " GB300 "});
  return coherent ? LinkKind::coherent : LinkKind::pcie;
}

std::optional<std::int64_t> newest_pcie_generation(const Facts& gpu) {
  for (const std::string_view key : {fact::pcie_generation, fact::pcie_max_generation}) {
    if (const auto generation = gpu.number(key); generation > 0) return generation;
  }
  const std::string name = spaced_name(gpu);
  // Ampere and Ada have PCIe 4, and all before them 3 at most. The brands Tesla, Quadro and Titan ended before Ampere.
  if (contains_any(name, {" Ada ", " A100 ", " A800 ", " A2 ", " A10 ", " A10G ", " A16 ", " A30 ", " A40 ", " L4 ",
                          " L20 ", " L40 ", " L40S ", " RTX A", "GeForce RTX 30", "GeForce RTX 40"}))
    return 4;
  if (contains_any(name,
                   {" Tesla ", " Quadro ", " TITAN ", " GTX ", "GeForce RTX 20", " T4 ", " T4G ", " V100 ", " P100 "}))
    return 3;
  return std::nullopt;
}

}  // namespace memtoll
