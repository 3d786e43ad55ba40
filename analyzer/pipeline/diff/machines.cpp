#include "analyzer/pipeline/diff/machines.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "analyzer/model/timeline/group.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::diff {
namespace {

constexpr std::size_t kMostValues = 8;  // Of one fact, such as the hosts of a large job.

constexpr std::string_view kOfMachine[] = {fact::host,
                                           fact::architecture,
                                           fact::os,
                                           fact::kernel,
                                           fact::wsl,
                                           fact::container,
                                           fact::cpus,
                                           fact::page_size,
                                           fact::cpu_numa_nodes,
                                           fact::huge_pages,
                                           fact::memlock_limit,
                                           fact::iommu,
                                           fact::driver_version,
                                           fact::cuda_driver_version,
                                           fact::cupti_version};
constexpr std::string_view kOfGpu[] = {fact::name,
                                       fact::uuid,
                                       fact::memory_bytes,
                                       fact::memory_bandwidth,
                                       fact::copy_engines,
                                       fact::link,
                                       fact::pcie_generation,
                                       fact::pcie_width,
                                       fact::pcie_max_generation,
                                       fact::pcie_max_width,
                                       fact::numa_node,
                                       fact::pageable_memory_access,
                                       fact::concurrent_managed_access,
                                       fact::uses_host_page_tables,
                                       fact::pinned_htod_rate,
                                       fact::pinned_dtoh_rate,
                                       fact::pageable_htod_rate,
                                       fact::pageable_dtoh_rate,
                                       fact::untouched_htod_rate,
                                       fact::untouched_dtoh_rate,
                                       fact::pinning_rate};

using Values = std::map<std::string_view, std::set<std::string>>;

Values values_of(const Report& report) {
  Values values;
  const auto note = [&](const Facts& facts, std::string_view key) {
    const std::string text = facts.text(key);
    std::set<std::string>& known = values[key];
    if (!text.empty()) known.insert(text);
    if (known.size() > kMostValues) known.erase(std::prev(known.end()));
  };
  for (const ProcessSummary& process : report.processes) {
    for (const std::string_view key : kOfMachine) note(process.facts, key);
    for (const auto& [number, facts] : process.devices) {
      for (const std::string_view key : kOfGpu) note(facts, key);
    }
  }
  return values;
}

void compare_facts(const Run& before, const Run& after, Machines& machines) {
  Values was = values_of(before.report), now = values_of(after.report);
  const auto compare = [&](std::string_view key, bool of_gpu) {
    if (was[key] == now[key]) return;
    machines.facts.push_back(
        {std::string(key), of_gpu, {was[key].begin(), was[key].end()}, {now[key].begin(), now[key].end()}});
  };
  for (const std::string_view key : kOfMachine) compare(key, false);
  for (const std::string_view key : kOfGpu) compare(key, true);

  const auto known = [&](std::string_view key) { return !was[key].empty() && !now[key].empty(); };
  const auto differs = [&](std::string_view key) { return known(key) && was[key] != now[key]; };
  // Each container has a host name of its own, and a machine can have several GPUs.
  const bool two = differs(fact::host) && (differs(fact::uuid) || !known(fact::uuid));
  machines.differ = two || std::ranges::any_of(std::array{fact::name, fact::architecture, fact::link,
                                                          fact::pcie_generation, fact::pcie_width},
                                               differs);
}

std::vector<ApiChange> compare_apis(const Run& before, const Run& after) {
  std::map<std::string, ApiChange> by_name;
  for (const auto& [run, side] : {std::pair(&before, &ApiChange::before), std::pair(&after, &ApiChange::after)}) {
    for (const auto& [api, cost] : run->report.costs.apis) {
      const ApiRole role = api_traits(api).role;
      if (role == ApiRole::other || is_wait(role)) continue;
      by_name[api].api = api;
      Latency& latency = by_name[api].*side = {cost.calls, cost.own};
      if (!before.events || !after.events) continue;
      const auto times = run->events->latencies.find(api);
      if (times != run->events->latencies.end()) latency.median = times->second.quantile(0.5);
    }
  }
  std::vector<ApiChange> apis;
  apis.reserve(by_name.size());
  for (const auto& [api, change] : by_name) apis.push_back(change);
  std::ranges::stable_sort(apis, std::greater(),
                           [](const ApiChange& api) { return std::max(api.before.total, api.after.total); });
  return apis;
}

std::vector<RateChange> compare_rates(const Run& before, const Run& after) {
  std::map<CopyKind, RateChange> by_kind;
  for (const auto& [kind, cost] : before.report.costs.copies) by_kind[kind].before = cost;
  for (const auto& [kind, cost] : after.report.costs.copies) by_kind[kind].after = cost;
  std::vector<RateChange> rates;
  rates.reserve(by_kind.size());
  for (const auto& [kind, change] : by_kind) rates.push_back({kind, change.before, change.after});
  std::ranges::stable_sort(rates, std::greater(),
                           [](const RateChange& rate) { return std::max(rate.before.gpu, rate.after.gpu); });
  return rates;
}

}  // namespace

Machines compare_machines(const Run& before, const Run& after) {
  Machines machines{.apis = compare_apis(before, after), .rates = compare_rates(before, after)};
  compare_facts(before, after, machines);
  return machines;
}

}  // namespace memtoll::diff
