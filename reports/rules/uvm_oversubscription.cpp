// Finds GPUs that evict unified memory to make room.
#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/text.hpp"
#include "reports/common/uvm_saving.hpp"
#include "reports/common/uvm_wording.hpp"

namespace memtoll::rules {
namespace {

using namespace um;

constexpr double kSevereShare = 0.01;  // Of the GPU's memory.

// The accessors that were running while the GPU evicted pages, by eviction time, longest first.
std::vector<AccessorId> accessors_of(const Pressure& pressure) {
  std::vector<AccessorId> accessors;
  accessors.reserve(pressure.evicting.size());
  for (const auto& [id, time] : pressure.evicting) accessors.push_back(id);
  std::ranges::stable_sort(accessors, std::greater(), [&](AccessorId id) { return pressure.evicting.at(id); });
  return accessors;
}

// If the data fits, neither the evictions nor the reloads happen. `uvm-fault-hotspot` claims the faults' own time.
StallReduction reduction_of(const Pressure& pressure, const Rate& rate) {
  const Tally& total = pressure.evicted.total;
  StallReduction reduction;
  for (const auto& [id, time] : pressure.evicting) {
    const double reloaded = static_cast<double>(total.reloaded) * share(time, total.transfer);
    // The capture cannot show whether the work can be made to fit, so the low bound is 0.
    reduction[id] = {0, time + time_at_rate(reloaded, rate.expected), time + time_at_rate(reloaded, rate.low)};
  }
  return reduction;
}

std::string describe_what(const RuleInput& input, std::int32_t device, const Pressure& pressure, const Accessor& lead) {
  const Tally& total = pressure.evicted.total;
  std::string text = describe_capacity(input, device);
  if (pressure.peak_device_bytes > 0) {
    text += fmt::format(" Ordinary allocations take up to {} of the GPU.", format_bytes(pressure.peak_device_bytes));
  }
  if (total.migrations > 0) {
    text += fmt::format(" The driver evicted {} in {}{}, and {} of that came back.", format_bytes(total.bytes),
                        counted(total.migrations, "migration"),
                        lead.group == kNoGroup ? "" : ", mostly during " + describe_accessor(input, lead),
                        total.reloaded > 0 ? format_bytes(total.reloaded) : "none");
  }
  if (total.remote_maps > 0) {
    text += fmt::format(" For lack of room, {} left pages on the host, where each access crosses the link.",
                        counted(total.remote_maps, "remote mapping"));
  }
  return text;
}

Table table_of(const RuleInput& input, const Pressure& pressure) {
  Table table{.columns = kExtentColumns};
  table.columns.insert(table.columns.end(), {"evicted", "came back"});
  for (const Extent& extent : pressure.evicted.worst) {
    auto& row = table.rows.emplace_back(extent_cells(input, extent));
    row.insert(row.end(), {format_bytes(extent.tally.bytes), format_bytes(extent.tally.reloaded)});
  }
  return table;
}

std::string describe_fix(const RuleInput& input, std::int32_t device, const Pressure& pressure, const Accessor& lead) {
  const std::uint64_t memory = gpu_memory(input, device);
  const std::uint64_t managed = input.um.peak_managed_bytes;
  const bool fits = managed > 0 && managed + pressure.peak_device_bytes <= memory;
  return fmt::format(
      "{}Work in parts that fit on GPU {}, and finish all passes over one part before the next. Free what is no longer "
      "needed. Most was given up from {}. Data that is read only once need not move at all.{}",
      fits ? "This program's allocations would fit, so look first for other processes on the GPU. " : "", device,
      describe_extent(input, pressure.evicted.worst.front()), how_to_keep_on_host(input, lead));
}

void propose(const RuleInput& input, Proposals& proposals) {
  for (const auto& [device, pressure] : input.um.pressure) {
    const Tally& total = pressure.evicted.total;
    const std::vector<AccessorId> accessors = accessors_of(pressure);
    const Accessor& lead = input.um.accessors[accessors.front()];
    const Rate rate = link_rate(input, lead, total);
    const std::uint64_t memory = gpu_memory(input, device);

    Proposal proposal = proposal_about(input, accessors, pressure.evicted, total.transfer);
    proposal.edits = change_beyond(input, reduction_of(pressure, rate), Pattern::thrashing);
    // Remote accesses, and evictions inside a prefetch, cost time that the replay cannot see.
    proposal.always_report =
        exceeds_gpu(input, device) || (memory > 0 && std::max(total.bytes, total.distinct) >= kSevereShare * memory);
    Finding& finding = proposal.finding;
    finding.count = total.migrations + total.remote_maps;
    const auto set = [&](const char* key, std::uint64_t bytes) { finding.details[key] = to_ns(bytes); };
    set("reloaded_bytes", total.reloaded);
    if (input.um.peak_managed_bytes > 0) set("managed_bytes", input.um.peak_managed_bytes);
    if (memory > 0) set("gpu_memory_bytes", memory);
    finding.details.erase("gpu_faults");
    finding.details.erase("cpu_faults");
    finding.what = describe_what(input, device, pressure, lead);
    finding.table = table_of(input, pressure);
    finding.why =
        "On a full GPU, each page that comes in must wait for another to go out. A loop over more than fits "
        "loses each page just before it needs it again.";
    finding.fix = describe_fix(input, device, pressure, lead);
    finding.price = "None. Data that stays on the host is read at the link's speed.";
    finding.trap = "A prefetch does not make room: one that is too large evicts what it has just brought.";
    finding.basis = fmt::format(
        "The saving holds if the work can be made to fit. It is the evictions' own time, and "
        "the way back at {}, {}.",
        format_rate(rate.expected), rate.source);
    proposals.push_back(std::move(proposal));
  }
}

}  // namespace

Rule uvm_oversubscription() {
  return {"uvm-oversubscription",
          "Unified memory does not fit on the GPU, so the driver evicts it.",
          {},
          propose,
          {.unified_memory = true}};
}

}  // namespace memtoll::rules
