#include "reports/tables/table.hpp"

#include <algorithm>

namespace memtoll::tables {

const std::vector<Spec>& all_specs() {
  static const std::vector<Spec> specs = [] {
    std::vector<Spec> all;
    for (const auto tables : {api_tables, gpu_sum_tables, gpu_trace_tables, kernel_launch_tables, nvtx_tables,
                              unified_memory_tables, blocking_tables, idle_tables}) {
      for (Spec& spec : tables()) all.emplace_back(std::move(spec)).settings.try_emplace("rows", 0);
    }
    std::ranges::sort(all, {}, &Spec::name);
    return all;
  }();
  return specs;
}

}  // namespace memtoll::tables
