#include <algorithm>
#include <set>

#include "analyzer/trace/read/nsys/metadata.hpp"

namespace memtoll::read {
namespace {

bool mentions(std::string_view text, std::string_view phrase) { return text.find(phrase) != std::string_view::npos; }

// The profiler's own warnings, by subject.
struct Warnings {
  std::string cuda;
  std::string unified_memory;
};

Warnings read_warnings(Tables& tables) {
  constexpr std::int64_t kWarning = 2;
  constexpr std::int64_t kError = 3;
  constexpr std::size_t kEnough = 400;
  Warnings warnings;
  tables.scan("DIAGNOSTIC_EVENT", "severity? text?", [&](Row& row) {
    const std::string_view text = row.text(1).substr(0, row.text(1).find('\n')).substr(0, kEnough);
    if (row.integer(0) != kWarning && row.integer(0) != kError) return true;
    if (!mentions(text, "CUDA") && !mentions(text, "CUPTI") && !mentions(text, "Unified Memory")) return true;
    std::string& all = mentions(text, "Unified Memory") ? warnings.unified_memory : warnings.cuda;
    if (all.size() < kEnough && !mentions(all, text)) all.append(all.empty() ? "" : " ").append(text);
    return true;
  });
  return warnings;
}

// Newer files say what was asked for, which tells "none happened" from "not collected".
class Requests {
 public:
  explicit Requests(Tables& tables) : tables_(tables) {
    tables.scan("META_DATA_CAPTURE", "name? value?", [&](Row& row) {
      const std::string_view name = row.text(0).substr(row.text(0).rfind(':') + 1);
      if (name.starts_with("COLLECT_") && row.text(1) == "true") asked_.emplace(name);
      return true;
    });
  }

  bool collected(std::string_view table, const char* setting) const {
    return tables_.has_rows(table) || asked_.contains(setting);
  }

 private:
  Tables& tables_;
  std::set<std::string> asked_;
};

}  // namespace

void read_nsys_sources(Tables& tables, const CuptiTables& cupti, Import& import) {
  const Warnings warnings = read_warnings(tables);
  const Requests requests(tables);
  const bool calls = tables.has_rows("CUPTI_ACTIVITY_KIND_RUNTIME");
  const bool cuda =
      calls || tables.has_rows("CUPTI_ACTIVITY_KIND_MEMCPY") || tables.has_rows("CUPTI_ACTIVITY_KIND_KERNEL");
  const bool refused = !warnings.unified_memory.empty() && !cupti.saw_migrations();
  const bool unified = cuda && !refused;
  const bool gpu_faults = requests.collected("CUDA_UM_GPU_PAGE_FAULT_EVENTS", "COLLECT_UVM_GPU_PAGE_FAULTS");
  const bool cpu_faults = requests.collected("CUDA_UM_CPU_PAGE_FAULT_EVENTS", "COLLECT_UVM_CPU_PAGE_FAULTS");
  const bool allocations = requests.collected("CUDA_GPU_MEMORY_USAGE_EVENTS", "COLLECT_GPU_MEMORY_USAGE");
  const bool nvtx = requests.collected("NVTX_EVENTS", "COLLECT_NVTX_TRACE");
  const bool stacks = tables.has_rows("CUDA_CALLCHAINS");
  for (auto& [process, trace] : import.traces()) {
    set_collected(trace, Source::copies, cuda, warnings.cuda);
    set_collected(trace, Source::kernels, cuda, warnings.cuda);
    set_collected(trace, Source::api_calls, calls, warnings.cuda);
    set_collected(trace, Source::allocations, cuda && allocations);
    set_collected(trace, Source::stacks, stacks);
    set_collected(trace, Source::nvtx, nvtx);
    set_collected(trace, Source::um_migrations, unified);
    set_collected(trace, Source::um_gpu_faults, unified && gpu_faults);
    set_collected(trace, Source::um_cpu_faults, unified && cpu_faults);
    if (!refused) continue;
    const bool peers = mentions(warnings.unified_memory, "peer-to-peer");
    for (const Source source : {Source::um_migrations, Source::um_gpu_faults, Source::um_cpu_faults}) {
      trace.source(source) = {std::string(peers ? reason::um_no_peer_access : reason::um_platform),
                              warnings.unified_memory};
    }
  }
}

}  // namespace memtoll::read
