// Finds GPUs that evict unified memory to make room.
#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "analyzer/support/arithmetic.hpp"
#include "analyzer/support/text.hpp"
#include "reports/parts/uvm_saving.hpp"
#include "reports/parts/uvm_wording.hpp"

namespace memtoll::rules {
namespace {

using namespace um;

constexpr double kGraveShare = 0.01;  // Of the GPU's memory.

// Who ran on the GPU while it made room, the longest first.
std::vector<ActorId> actors_of(const Pressure& pressure) {
  std::vector<ActorId> actors;
  actors.reserve(pressure.evicting.size());
  for (const auto& [id, time] : pressure.evicting) actors.push_back(id);
  std::ranges::stable_sort(actors, std::greater(), [&](ActorId id) { return pressure.evicting.at(id); });
  return actors;
}

// With data that fits, the evictions go, and so does the way back. The faults' own time is the hotspot rule's.
Relief relief_of(const Pressure& pressure, const Rate& rate) {
  const Tally& total = pressure.evicted.total;
  Relief relief;
  for (const auto& [id, time] : pressure.evicting) {
    const double reloaded = static_cast<double>(total.reloaded) * share(time, total.transfer);
    // Whether the work can be made to fit is not in the capture, so the least is nothing.
    relief[id] = {0, time + time_at_rate(reloaded, rate.expected), time + time_at_rate(reloaded, rate.low)};
  }
  return relief;
}

std::string describe_what(const Subject& subject, std::int32_t device, const Pressure& pressure, const Actor& lead) {
  const Tally& total = pressure.evicted.total;
  std::string text = describe_capacity(subject, device);
  if (pressure.peak_device_bytes > 0) {
    text += fmt::format(" Ordinary allocations take up to {} of the GPU.", format_bytes(pressure.peak_device_bytes));
  }
  if (total.migrations > 0) {
    text += fmt::format(" The driver evicted {} in {}{}, and {} of that came back.", format_bytes(total.bytes),
                        counted(total.migrations, "migration"),
                        lead.group == kNoGroup ? "" : ", mostly during " + describe_actor(subject, lead),
                        total.reloaded > 0 ? format_bytes(total.reloaded) : "none");
  }
  if (total.remote_maps > 0) {
    text += fmt::format(" For lack of room, {} left pages on the host, where each access crosses the link.",
                        counted(total.remote_maps, "remote mapping"));
  }
  return text;
}

Table table_of(const Subject& subject, const Pressure& pressure) {
  Table table{.columns = kExtentColumns};
  table.columns.insert(table.columns.end(), {"evicted", "came back"});
  for (const Extent& extent : pressure.evicted.worst) {
    auto& row = table.rows.emplace_back(extent_cells(subject, extent));
    row.insert(row.end(), {format_bytes(extent.tally.bytes), format_bytes(extent.tally.reloaded)});
  }
  return table;
}

std::string describe_fix(const Subject& subject, std::int32_t device, const Pressure& pressure, const Actor& lead) {
  const std::uint64_t memory = gpu_memory(subject, device);
  const std::uint64_t managed = subject.um.peak_managed_bytes;
  const bool fits = managed > 0 && managed + pressure.peak_device_bytes <= memory;
  return fmt::format(
      "{}Work in parts that fit on GPU {}, and finish all passes over one part before the next. Free what is no longer "
      "needed. Most was given up from {}. Data that is read only once need not move at all.{}",
      fits ? "This program's allocations would fit, so look first for other processes on the GPU. " : "", device,
      describe_extent(subject, pressure.evicted.worst.front()), how_to_keep_on_host(subject, lead));
}

void propose(const Subject& subject, Proposals& proposals) {
  for (const auto& [device, pressure] : subject.um.pressure) {
    const Tally& total = pressure.evicted.total;
    const std::vector<ActorId> actors = actors_of(pressure);
    const Actor& lead = subject.um.actors[actors.front()];
    const Rate rate = link_rate(subject, lead, total);
    const std::uint64_t memory = gpu_memory(subject, device);

    Proposal proposal = proposal_about(subject, actors, pressure.evicted, total.transfer);
    proposal.change = change_beyond(subject, relief_of(pressure, rate), Pattern::thrashing);
    // Remote accesses, and evictions inside a prefetch, cost time that the replay cannot see.
    proposal.always_report =
        exceeds_gpu(subject, device) || (memory > 0 && std::max(total.bytes, total.distinct) >= kGraveShare * memory);
    Finding& finding = proposal.finding;
    finding.count = total.migrations + total.remote_maps;
    const auto set = [&](const char* key, std::uint64_t bytes) { finding.details[key] = to_ns(bytes); };
    set("reloaded_bytes", total.reloaded);
    if (subject.um.peak_managed_bytes > 0) set("managed_bytes", subject.um.peak_managed_bytes);
    if (memory > 0) set("gpu_memory_bytes", memory);
    finding.details.erase("gpu_faults");
    finding.details.erase("cpu_faults");
    finding.what = describe_what(subject, device, pressure, lead);
    finding.table = table_of(subject, pressure);
    finding.why =
        "On a full GPU, each page that comes in must wait for another to go out. A loop over more than fits "
        "loses each page just before it needs it again.";
    finding.fix = describe_fix(subject, device, pressure, lead);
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
  return {"uvm-oversubscription", "Unified memory does not fit on the GPU, so the driver evicts it.", {}, propose};
}

}  // namespace memtoll::rules
