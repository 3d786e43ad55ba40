// Reads a GPU's PCIe link from sysfs. An idle GPU slows its link down to generation 1, so the current speed is only a
// lower bound.
#include <algorithm>
#include <array>
#include <cstdio>
#include <exception>

#include "memtoll/facts.hpp"
#include "memtoll/machine.hpp"

namespace memtoll::machine {
namespace {

using Number = std::optional<std::int64_t>;

// CUDA and NVML print the address in capitals, and NVML with a longer domain.
std::string sysfs_name(std::string_view address) {
  unsigned domain = 0, bus = 0, device = 0, function = 0;
  if (std::sscanf(std::string(address).c_str(), "%8x:%2x:%2x.%1x", &domain, &bus, &device, &function) < 3) return {};
  std::array<char, 32> name{};
  std::snprintf(name.data(), name.size(), "%04x:%02x:%02x.%x", domain, bus, device, function);
  return name.data();
}

// The file holds text such as "2.5 GT/s PCIe", or "Unknown".
Number generation(const std::string& path) {
  constexpr std::array<std::int64_t, 7> kWholeGigatransfers{2, 5, 8, 16, 32, 64, 128};
  const auto found = std::ranges::find(kWholeGigatransfers, leading_number(read_text(path)).value_or(0));
  return found == kWholeGigatransfers.end() ? Number() : found - kWholeGigatransfers.begin() + 1;
}

// Emulated links show widths that no GPU has, such as 0, 32, 63 and 255.
Number width(const std::string& path) {
  const std::int64_t lanes = leading_number(read_text(path)).value_or(0);
  return lanes == 1 || lanes == 2 || lanes == 4 || lanes == 8 || lanes == 16 ? Number(lanes) : Number();
}

bool in_virtual_machine(const std::string& root) {
  return read_text(root + "/proc/cpuinfo", 8192).find(" hypervisor") != std::string::npos;
}

// Returns the highest generation that both the GPU and its slot support. A virtual machine makes up the slot's
// properties, so there the answer is known only if the link is running at the GPU's highest generation.
Number shared_generation(const std::string& device, std::int64_t best, const std::string& root) {
  const std::int64_t current = generation(device + "current_link_speed").value_or(0);
  if (current >= best) return best;
  const std::string slot = device + "../";
  constexpr std::string_view kQemu = "0x1b36";
  if (in_virtual_machine(root) || read_text(slot + "vendor") == kQemu) return std::nullopt;
  const Number slot_best = generation(slot + "max_link_speed");
  if (!slot_best) return std::nullopt;
  return std::max(current, std::min(best, *slot_best));
}

}  // namespace

std::vector<Fact> pci_facts(std::string_view address, const std::string& root) noexcept try {
  std::vector<Fact> facts;
  const std::string name = sysfs_name(address);
  if (name.empty()) return facts;
  const std::string device = root + "/sys/bus/pci/devices/" + name + "/";
  const auto add = [&](std::string_view key, Number value) {
    if (value && *value >= 0) facts.push_back({key, *value});
  };
  add(fact::numa_node, leading_number(read_text(device + "numa_node")));

  // No CUDA GPU is limited to generation 1 or to one lane. A device that says so is emulated, or joined to the CPU by
  // NVLink-C2C, with PCIe for control only.
  const std::int64_t best = generation(device + "max_link_speed").value_or(0);
  const std::int64_t widest = width(device + "max_link_width").value_or(0);
  if (best <= 1 || widest <= 1) return facts;
  add(fact::pcie_max_generation, best);
  add(fact::pcie_max_width, widest);
  add(fact::pcie_generation, shared_generation(device, best, root));
  add(fact::pcie_width, width(device + "current_link_width"));
  return facts;
} catch (const std::exception&) {
  return {};
}

}  // namespace memtoll::machine
