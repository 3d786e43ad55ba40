// Only the keys named here are read. The same tables can hold environment variables, and those can hold secrets.
#include "memtoll/facts.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzer/trace/read/nsys/metadata.hpp"

namespace memtoll::read {
namespace {

constexpr std::pair<std::string_view, std::string_view> kMachineFacts[] = {
    {"Hostname", fact::host},
    {"OsDescription", fact::os},
    {"SoftwareReleaseVersion", fact::kernel},
    {"CpuArchitecture", fact::architecture},
    {"CpuCores", fact::cpus},
    {"NvDriverVersion", fact::driver_version},
    {"CudaDriverVersion", fact::cuda_driver_version},
};

Facts machine_facts(Tables& tables) {
  Facts facts;
  tables.scan("TARGET_INFO_SYSTEM_ENV", "name? value?", [&](Row& row) {
    for (const auto& [name, key] : kMachineFacts) {
      if (row.text(0) == name && !row.text(1).empty()) facts.set(key, row.text(1));
    }
    return true;
  });
  if (facts.text(fact::kernel).find("-microsoft-standard") != std::string::npos) facts.set(fact::wsl, 1);
  return facts;
}

// Whatever follows a '=' is left out, because `env NAME=value program` can put secrets on a command line.
std::string launched_command(Tables& tables) {
  constexpr std::size_t kMostWords = 64;
  std::vector<std::string> words;
  tables.scan("META_DATA_CAPTURE", "name? value?", [&](Row& row) {
    const std::string next =
        words.empty() ? "PROCESS_0:COMMAND" : fmt::format("PROCESS_0:ARGUMENT_{}", words.size() - 1);
    if (row.text(0) == next && words.size() < kMostWords) words.emplace_back(row.text(1));
    return true;
  });
  std::string command;
  for (const std::string& text : words) {
    const std::size_t equals = text.find('=');
    command += (command.empty() ? "" : " ") + (equals == std::string::npos ? text : text.substr(0, equals) + "=...");
  }
  return command;
}

// The columns are the name, PCI address, copy engines, memory size, memory bandwidth, UUID and multiprocessors.
Facts gpu_facts(Row& row) {
  Facts facts;
  int column = 0;
  for (const std::string_view key : {fact::name, fact::pci_address, fact::copy_engines, fact::memory_bytes,
                                     fact::memory_bandwidth, fact::uuid, fact::multiprocessors}) {
    if (const std::string_view value = row.text(column++); !value.empty() && value != "0") facts.set(key, value);
  }
  return facts;
}

// Events carry CUDA's number for a GPU, which differs from the profiler's and from process to process.
void read_gpus(Tables& tables, Import& import) {
  constexpr std::size_t kMostGpus = 64;
  std::map<std::int32_t, Facts> by_id;
  std::map<std::int32_t, Facts> by_cuda_id;
  tables.scan("TARGET_INFO_GPU",
              "name? busLocation? asyncEngines? totalMemory? memoryBandwidth? uuid? smCount? id? cuDevice? isDiscrete?",
              [&](Row& row) {
                if (by_id.size() == kMostGpus) return true;
                Facts& facts = by_id[row.i32(7)] = gpu_facts(row);
                const bool cuda = !row.text(1).empty();  // Windows lists display adapters too, without an address.
                if (cuda && row.integer(9, 1) == 0) facts.set(fact::link, "integrated");
                if (cuda && !row.is_null(8) && is_valid_device(row.i32(8))) by_cuda_id.try_emplace(row.i32(8), facts);
                return true;
              });
  // The oldest files give memory in other units, so those two columns are not read.
  tables.scan("TARGET_INFO_CUDA_GPU",
              "name? pciBusId? numMemcpyEngines? none? none? uuid? numMultiprocessors? deviceId?", [&](Row& row) {
                if (is_valid_device(row.i32(7)) && by_cuda_id.size() < kMostGpus)
                  by_cuda_id.try_emplace(row.i32(7), gpu_facts(row));
                return true;
              });
  std::map<std::uint32_t, std::map<std::int32_t, std::int32_t>> numbering;
  tables.scan("TARGET_INFO_CUDA_DEVICE", "pid? cudaId? gpuId?", [&](Row& row) {
    if (row.u64(1) < kMostGpus && by_id.contains(row.i32(2))) numbering[row.u32(0)][row.i32(1)] = row.i32(2);
    return true;
  });
  for (auto& [process, trace] : import.traces()) {
    for (const auto& [cuda_id, id] : numbering[low_id(process)]) trace.devices[cuda_id] = by_id[id];
    if (trace.devices.empty()) trace.devices = by_cuda_id;
  }
}

Trace* find(Import& import, std::uint64_t global_id) {
  const auto found = import.traces().find(process_of(global_id));
  return found == import.traces().end() ? nullptr : &found->second;
}

}  // namespace

void read_nsys_facts(Tables& tables, CuptiTables& cupti, Import& import) {
  Facts shared = machine_facts(tables);
  // With several processes, the command is that of a launcher, and each one's own executable says more.
  const std::string command = import.traces().size() == 1 ? launched_command(tables) : "";
  if (!command.empty()) shared.set(fact::command, command);
  for (auto& [process, trace] : import.traces()) {
    trace.facts = shared;
    if (low_id(process) != 0) trace.facts.set(fact::pid, low_id(process));
  }
  tables.scan("TARGET_INFO_SESSION_START_TIME", "utcEpochNs?", [&](Row& row) {
    if (row.integer(0) > 0) import.set_epoch(row.integer(0));
    return true;
  });
  tables.scan("PROCESSES", "globalPid? name?", [&](Row& row) {
    if (Trace* trace = find(import, row.u64(0))) trace->facts.set(fact::executable, row.text(1));
    return true;
  });
  tables.scan("ThreadNames", "globalTid? nameId?", [&](Row& row) {
    if (Trace* trace = find(import, row.u64(0))) {
      trace->thread_names.try_emplace(low_id(row.u64(0)), cupti.string(row.u64(1)).substr(0, limit::kLabelBytes));
    }
    return true;
  });
  read_gpus(tables, import);
}

}  // namespace memtoll::read
