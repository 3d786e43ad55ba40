// The host's name and the GPUs' UUIDs are left out of text and Markdown, which are meant to be pasted in public.
#include <fmt/core.h>

#include <algorithm>

#include "analyzer/base/terminal.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/record/doctor/diagnosis.hpp"
#include "analyzer/record/doctor/probe.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::doctor {
namespace {

struct Section {
  std::string title;
  std::vector<std::pair<std::string, std::string>> rows;
};

std::string or_unknown(const std::string& text) { return text.empty() ? "unknown" : text; }

std::string bytes_text(const Facts& facts, std::string_view key) {
  const auto number = facts.number(key);
  return number ? format_bytes(*number) : or_unknown(facts.text(key));
}

std::string rate_text(const Facts& facts, std::string_view key) {
  const auto number = facts.number(key);
  return number ? format_rate(static_cast<double>(*number)) : "not measured";
}

std::string driver_text(const Facts& facts) {
  const std::string version = facts.text(fact::driver_version);
  const auto cuda = facts.number(fact::cuda_driver_version);
  if (!cuda) return version.empty() ? "not found" : version;
  return fmt::format("{}for CUDA {}.{}", version.empty() ? "" : version + ", ", *cuda / 1000, *cuda % 1000 / 10);
}

std::string cupti_text(const Facts& facts) {
  const std::string version = facts.text(fact::cupti_version);
  return version.empty() ? "not loaded"
                         : fmt::format("API version {}, {}", version, or_unknown(facts.text(fact::cupti_path)));
}

std::string link_text(const Facts& gpu) {
  if (gpu.text(fact::link) == "nvlink-c2c") return "NVLink-C2C";
  if (gpu.text(fact::link) == "integrated") return "integrated: it shares the CPU's memory";
  const std::string generation = gpu.text(fact::pcie_generation), width = gpu.text(fact::pcie_width);
  if (generation.empty() && width.empty()) return "unknown";
  return "PCIe" + (generation.empty() ? "" : " " + generation) + (width.empty() ? "" : " x" + width);
}

std::string addressing_text(const Facts& gpu) {
  const std::string mode = gpu.text(key::addressing);
  if (mode == "ats") return "ATS: kernels can use plain host memory, through the CPU's page tables";
  if (mode == "hmm") return "HMM: kernels can use plain host memory, by page faults";
  return mode.empty() ? "unknown" : "none: kernels cannot use plain host memory";
}

std::string overhead_text(const Facts& gpu) {
  if (!gpu.number(fact::launch_overhead_ns)) return "not measured";
  const auto time = [&](std::string_view key) { return format_duration(gpu.number(key).value_or(0)); };
  return fmt::format("{} to a launch, {} to a queued copy, {} to a blocking copy, {} to a wait",
                     time(fact::launch_overhead_ns), time(fact::async_copy_overhead_ns),
                     time(fact::blocking_copy_overhead_ns), time(fact::wait_overhead_ns));
}

Section gpu_section(std::int32_t ordinal, const Facts& gpu) {
  const auto both = [&](std::string_view htod, std::string_view dtoh) {
    return fmt::format("to the GPU {}, back {}", rate_text(gpu, htod), rate_text(gpu, dtoh));
  };
  return {fmt::format("GPU {}", ordinal),
          {{"Name", fmt::format("{}, {}", or_unknown(gpu.text(fact::name)), bytes_text(gpu, fact::memory_bytes))},
           {"Link", link_text(gpu)},
           {"Addressing mode", addressing_text(gpu)},
           {"Virtualization", or_unknown(gpu.text(key::virtualization))},
           {"NUMA node", or_unknown(gpu.text(fact::numa_node))},
           {"Copy engines", or_unknown(gpu.text(fact::copy_engines))},
           {"Pinned copies", both(fact::pinned_htod_rate, fact::pinned_dtoh_rate)},
           {"Pageable copies", both(fact::pageable_htod_rate, fact::pageable_dtoh_rate)},
           {"Never-touched pages", both(fact::untouched_htod_rate, fact::untouched_dtoh_rate)},
           {"Pinning", rate_text(gpu, fact::pinning_rate)},
           {"Recording adds", overhead_text(gpu)}}};
}

std::vector<Section> sections(const Diagnosis& diagnosis) {
  const Facts& host = diagnosis.machine;
  const auto text = [&](std::string_view key) { return or_unknown(host.text(key)); };
  std::vector<Section> all{
      {"Machine",
       {{"memtoll", MEMTOLL_VERSION},
        {"OS", text(fact::os) + (host.number(fact::wsl) == 1 ? ", under WSL" : "")},
        {"Kernel", text(fact::kernel) + ", " + text(fact::architecture)},
        {"Driver", driver_text(host)},
        {"CUPTI", cupti_text(host)},
        {"CPUs", fmt::format("{} usable, NUMA nodes {}", text(fact::cpus), text(fact::cpu_numa_nodes))},
        {"Page size", bytes_text(host, fact::page_size)},
        {"Huge pages", text(fact::huge_pages)},
        {"Memlock limit", bytes_text(host, fact::memlock_limit)},
        {"IOMMU", text(fact::iommu)},
        {"Container", text(fact::container)}}}};
  for (const auto& [ordinal, gpu] : diagnosis.gpus) all.push_back(gpu_section(ordinal, gpu));
  return all;
}

std::string conclusion(const Diagnosis& diagnosis) {
  if (!diagnosis.can_record()) return "memtoll cannot record here until the failed checks are fixed.";
  const auto warnings = std::ranges::count(diagnosis.checks, CheckStatus::warning, &Check::status);
  return warnings == 0 ? "memtoll can record here."
                       : fmt::format("memtoll can record here, with {}.", counted(warnings, "warning"));
}

std::string markdown_cell(const std::string& raw) {
  std::string text;
  for (const char c : printable(raw)) {
    if (std::string_view("\\`*_[]<>|&~").find(c) != std::string_view::npos) text += '\\';
    text += c;
  }
  return text;
}

}  // namespace

std::string as_text(const Diagnosis& diagnosis, std::size_t width) {
  constexpr std::size_t kWidest = 100;
  const std::size_t prose = width == 0 ? kWidest : std::min(width, kWidest);
  std::string out;
  for (const Section& section : sections(diagnosis)) {
    out += section.title + "\n";
    for (const auto& [label, value] : section.rows) out += wrapped(fmt::format("  {:<21}", label), value, width);
    out += "\n";
  }
  out += "Checks\n";
  constexpr std::size_t kIndent = 11;
  for (const Check& check : diagnosis.checks) {
    out += wrapped(fmt::format("  {:<9}", word(check.status)), check.message, prose);
    if (!check.fix.empty()) out += wrapped(std::string(kIndent, ' '), "Fix: " + check.fix, prose);
  }
  return out + "\n" + wrapped("", conclusion(diagnosis), width);
}

std::string as_markdown(const Diagnosis& diagnosis) {
  std::string out;
  for (const Section& section : sections(diagnosis)) {
    out += fmt::format("| {} | |\n|---|---|\n", section.title);
    for (const auto& [label, value] : section.rows) out += fmt::format("| {} | {} |\n", label, markdown_cell(value));
    out += "\n";
  }
  out += "| Check | Result | Details | Fix |\n|---|---|---|---|\n";
  for (const Check& check : diagnosis.checks) {
    out += fmt::format("| {} | {} | {} | {} |\n", check.name, word(check.status), markdown_cell(check.message),
                       markdown_cell(check.fix));
  }
  return out + "\n" + conclusion(diagnosis) + "\n";
}

}  // namespace memtoll::doctor
