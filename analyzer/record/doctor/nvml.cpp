// NVML asks the GPU itself, so it knows the link where a virtual machine or a sandbox hides it from sysfs.
#include <array>

#include "analyzer/record/doctor/library.hpp"
#include "analyzer/record/doctor/probe.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::doctor {
namespace {

void ask_about(const Library& nvml, std::int32_t ordinal, const Facts& gpu, const record::SendFact& send_fact) {
  void* device = nullptr;
  const auto find = [&](const char* function, std::string_view key) {
    return !gpu.text(key).empty() && nvml.call(function, gpu.text(key).c_str(), &device) == 0;
  };
  if (!find("nvmlDeviceGetHandleByPciBusId_v2", fact::pci_address) && !find("nvmlDeviceGetHandleByUUID", fact::uuid)) {
    return;
  }
  // Each of these functions writes one unsigned int: a number, an enum, or a struct that holds one number.
  const auto ask = [&](const char* function) {
    unsigned value = 0;
    return nvml.call(function, device, &value) == 0 ? std::optional(value) : std::nullopt;
  };
  constexpr std::array kModes{"none", "passthrough", "vgpu"};  // Higher values apply only to a hypervisor.
  if (const auto mode = ask("nvmlDeviceGetVirtualizationMode"); mode && *mode < kModes.size()) {
    send_fact(ordinal, key::virtualization, kModes[*mode]);
  }
  if (gpu.text(fact::link) == "integrated") return;
  if (ask("nvmlDeviceGetC2cModeInfoV").value_or(0) != 0) return send_fact(ordinal, fact::link, "nvlink-c2c");
  for (const auto& [name, function] : {std::pair{fact::pcie_generation, "nvmlDeviceGetMaxPcieLinkGeneration"},
                                       {fact::pcie_width, "nvmlDeviceGetCurrPcieLinkWidth"},
                                       {fact::pcie_max_generation, "nvmlDeviceGetGpuMaxPcieLinkGeneration"},
                                       {fact::pcie_max_width, "nvmlDeviceGetMaxPcieLinkWidth"}}) {
    const unsigned value = ask(function).value_or(0);
    if (value == 0) continue;
    send_fact(ordinal, name, std::to_string(value));
    send_fact(ordinal, fact::link, "pcie");
  }
}

}  // namespace

void ask_nvml(const std::map<std::int32_t, Facts>& gpus, const record::SendFact& send_fact) {
  const Library nvml("libnvidia-ml.so.1");
  if (nvml.call("nvmlInit_v2") != 0) return;
  if (std::array<char, 96> version{}; nvml.call("nvmlSystemGetDriverVersion", version.data(), 80U) == 0) {
    send_fact(kCpu, fact::driver_version, version.data());
  }
  for (const auto& [ordinal, gpu] : gpus) ask_about(nvml, ordinal, gpu, send_fact);
  nvml.call("nvmlShutdown");
}

}  // namespace memtoll::doctor
