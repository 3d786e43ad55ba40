// Finds kernels and host code that fault unified memory in page by page, where one prefetch would bring it in bulk.
#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/text.hpp"
#include "reports/common/site_calls.hpp"
#include "reports/common/uvm_saving.hpp"
#include "reports/common/uvm_wording.hpp"

namespace memtoll::rules {
namespace {

using namespace um;

// If other pages fault on every pass, those that move only once count as start-up and are left out, unless they stall
// this many times longer.
constexpr Ns kStartupRatio = 20;
// Accessors with less than this share of the GPU's or the host's stall are merged into one finding. Separately, each
// might be dropped as noise.
constexpr double kOwnFinding = 0.1;
// Faults that take this share of all GPU time are reported even if the host's work takes far longer, because they show
// in the program's own kernel timings.
constexpr double kSevereShare = 0.25;
constexpr std::size_t kMostRows = 8;

// One or more accessors, all on GPUs or all on the host, with the pages that they wait for.
struct Hotspot {
  std::vector<AccessorId> accessors;  // The worst first.
  Extents extents;
  Tally lead;  // The tally of the first accessor.
  std::vector<std::pair<AccessorId, Extent>> rows;
  StallReduction reduction;
  Ns stall = 0;
  std::uint64_t settled_bytes = 0;  // Bytes that moved only once, and are left out.

  void absorb(const Hotspot& other) {
    accessors.insert(accessors.end(), other.accessors.begin(), other.accessors.end());
    extents.total += other.extents.total;  // The worst extents stay those of the first accessor, which the fix names.
    extents.count += other.extents.count;
    if (rows.size() < kMostRows) rows.push_back(other.rows.front());
    reduction.insert(other.reduction.begin(), other.reduction.end());
    accumulate(stall, other.stall);
    settled_bytes += other.settled_bytes;
  }
};

bool has_steady_faults(const Activity& um) {
  Ns rare = 0;
  Ns repeated = 0;
  for (const auto& [key, extents] : um.stalls) {
    if (key.second == Pattern::thrashing) continue;
    accumulate(key.second == Pattern::rare ? rare : repeated, stall_of(um.accessors[key.first], extents.total));
  }
  return repeated >= kMillisecond && repeated >= rare / kStartupRatio;
}

std::vector<Hotspot> hotspots_by_accessor(const RuleInput& input, bool host) {
  const bool steady = has_steady_faults(input.um);
  std::map<AccessorId, Hotspot> by_accessor;
  for (const auto& [key, extents] : input.um.stalls) {
    const auto [id, pattern] = key;
    if (pattern == Pattern::thrashing || (input.um.accessors[id].device == kCpu) != host) continue;
    // An accessor that faults on new pages in every pass is not start-up either.
    if (steady && pattern == Pattern::rare && extents.total.passes() < kLoop) {
      by_accessor[id].settled_bytes = extents.total.bytes;
    } else if (extents.total.stall.expected > 0) {
      by_accessor[id].extents.add(extents);
    }
  }
  std::vector<Hotspot> hotspots;
  for (auto& [id, hotspot] : by_accessor) {
    if (hotspot.extents.count == 0) continue;
    hotspot.accessors = {id};
    for (const Extent& extent : hotspot.extents.worst) hotspot.rows.emplace_back(id, extent);
    hotspot.lead = hotspot.extents.total;
    hotspot.stall = stall_of(input.um.accessors[id], hotspot.lead);
    add_prefetch_reduction(input, id, hotspot.lead, hotspot.reduction);
    hotspots.push_back(std::move(hotspot));
  }
  std::ranges::stable_sort(hotspots, std::greater(), &Hotspot::stall);
  return hotspots;
}

void merge_the_small(std::vector<Hotspot>& hotspots) {
  Ns total = 0;
  for (const Hotspot& hotspot : hotspots) accumulate(total, hotspot.stall);
  const auto small = std::ranges::find_if(hotspots, [&](const auto& one) { return one.stall < kOwnFinding * total; });
  if (small == hotspots.end()) return;
  for (auto other = small + 1; other != hotspots.end(); ++other) small->absorb(*other);
  hotspots.erase(small + 1, hotspots.end());
}

std::string describe_traffic(const Tally& total) {
  const std::uint64_t faults = total.gpu_faults + total.cpu_faults;
  if (total.migrations == 0) return fmt::format("{}, with no migration", counted(faults, "fault"));
  const std::string moved = fmt::format("{} in {}", format_bytes(total.bytes), counted(total.migrations, "migration"));
  return faults == 0 ? moved : fmt::format("{} brought {}", counted(faults, "fault"), moved);
}

std::string describe_what(const RuleInput& input, const Hotspot& hotspot) {
  const Accessor& accessor = input.um.accessors[hotspot.accessors.front()];
  const bool host = accessor.device == kCpu;
  std::string text = capitalized(describe_accessor(input, accessor));
  if (hotspot.accessors.size() > 1) {
    text += " and " + counted(hotspot.accessors.size() - 1, host ? "other place" : "other kernel");
  }
  text += fmt::format(" stalled about {} on unified memory: {}", format_duration(hotspot.stall),
                      describe_traffic(hotspot.extents.total));
  if (hotspot.lead.passes() > 1) {
    text += ", over " + (host ? counted(hotspot.lead.passes(), "pass", "passes")
                              : counted(hotspot.lead.passes(), "launch", "launches"));
  }
  text += '.';
  if (hotspot.extents.count > hotspot.rows.size()) {
    text += fmt::format(" The table shows {} of {}.", hotspot.rows.size(), counted(hotspot.extents.count, "range"));
  }
  if (hotspot.settled_bytes > 0) {
    text += fmt::format(" Another {} moved once and stayed, and is left out.", format_bytes(hotspot.settled_bytes));
  }
  return text;
}

Table table_of(const RuleInput& input, const Hotspot& hotspot) {
  const bool host = input.um.accessors[hotspot.accessors.front()].device == kCpu;
  const bool faults = input.trace.source(host ? Source::um_cpu_faults : Source::um_gpu_faults).recorded();
  Table table{.columns = kExtentColumns};
  table.columns.insert(table.columns.end(), {"faults", "migrated", "passes", "stall"});
  if (hotspot.accessors.size() > 1) table.columns.emplace_back("in");
  for (const auto& [id, extent] : hotspot.rows) {
    const Accessor& accessor = input.um.accessors[id];
    const Tally& tally = extent.tally;
    auto& row = table.rows.emplace_back(extent_cells(input, extent));
    row.insert(row.end(), {faults ? format_count(tally.gpu_faults + tally.cpu_faults) : "-", format_bytes(tally.bytes),
                           format_count(tally.passes()), format_duration(stall_of(accessor, tally))});
    if (hotspot.accessors.size() > 1) row.push_back(label_of(input, accessor));
  }
  return table;
}

// Where the prefetch goes.
std::string describe_place(const RuleInput& input, const Accessor& accessor, bool each_pass) {
  if (accessor.group == kNoGroup) return fmt::format("Before {} touches it", describe_accessor(input, accessor));
  if (accessor.device != kCpu) return fmt::format("Just before {} launch, in its stream", each_pass ? "each" : "the");
  const bool wait = !input.timeline.groups[accessor.group].has_op;
  return fmt::format("Just {} {}, in the kernel's stream", wait ? "before" : "after",
                     describe_group_of(input, accessor));
}

bool short_of_room(const RuleInput& input, const Accessor& accessor, const Hotspot& hotspot) {
  return accessor.device != kCpu && (exceeds_gpu(input, accessor.device) || hotspot.extents.total.reloaded > 0);
}

std::string describe_fix(const RuleInput& input, const Hotspot& hotspot) {
  const Accessor& accessor = input.um.accessors[hotspot.accessors.front()];
  const Extent& worst = hotspot.extents.worst.front();
  const bool host = accessor.device == kCpu;
  const bool each = hotspot.lead.passes() > 1;
  std::string text;
  if (short_of_room(input, accessor, hotspot)) {
    text = describe_capacity(input, accessor.device) + " The GPU cannot hold everything. ";
  }
  text +=
      fmt::format("{}, prefetch {}{} to {}{}.{}", describe_place(input, accessor, each),
                  short_of_room(input, accessor, hotspot) ? "what it uses of " : "", describe_extent(input, worst),
                  describe_processors(processor(accessor.device)),
                  hotspot.extents.count > 1 ? ", and the other ranges likewise" : "", how_to_prefetch(input, accessor));
  if (host || worst.tally.bytes == 0 || each) return text;
  const Accessor* filler = worst.filled_by ? &input.um.accessors[*worst.filled_by] : nullptr;
  return text + fmt::format(
                    " If a kernel can make the data that {} writes, touch it first on the GPU instead. Then "
                    "nothing migrates at all.",
                    filler != nullptr && filler->code ? describe_accessor(input, *filler) : "the host");
}

Proposal proposal_of(const RuleInput& input, const Hotspot& hotspot) {
  const Accessor& accessor = input.um.accessors[hotspot.accessors.front()];
  const bool host = accessor.device == kCpu;
  Proposal proposal = proposal_about(input, hotspot.accessors, hotspot.extents, hotspot.stall);
  proposal.edits = change_for(input, hotspot.reduction);
  Ns saved = 0;
  for (const auto& [id, reduction] : hotspot.reduction) accumulate(saved, reduction.expected);
  proposal.always_report =
      !host && saved >= kMillisecond && hotspot.stall >= kSevereShare * input.timeline.gpu_busy.total();
  Finding& finding = proposal.finding;
  finding.what = describe_what(input, hotspot);
  finding.table = table_of(input, hotspot);
  finding.why = fmt::format(
      "Each fault stops {} until the driver has mapped a few more pages, and the link idles "
      "between faults.",
      host ? "the thread" : "the warps that need the page");
  finding.fix = describe_fix(input, hotspot);
  finding.price = "None beyond the pages that the faults bring anyway.";
  finding.trap = host ? "The prefetch is asynchronous: wait for its stream before the host reads, or it still faults. "
                        "The pages leave the GPU, so a later kernel needs a prefetch back."
                 : short_of_room(input, accessor, hotspot)
                     ? "A prefetch of more than fits evicts the pages that it has just brought."
                     : "A prefetch moves the whole range, so it loses where a kernel uses only scattered pages of it.";
  finding.basis = describe_basis(input, accessor, hotspot.extents.total);
  return proposal;
}

void propose(const RuleInput& input, Proposals& proposals) {
  for (const bool host : {false, true}) {
    std::vector<Hotspot> hotspots = hotspots_by_accessor(input, host);
    merge_the_small(hotspots);
    for (const Hotspot& hotspot : hotspots) proposals.push_back(proposal_of(input, hotspot));
  }
}

}  // namespace

Rule uvm_fault_hotspot() {
  return {"uvm-fault-hotspot",
          "Unified memory is faulted in page by page, where a prefetch would do.",
          {},
          propose,
          {.unified_memory = true}};
}

}  // namespace memtoll::rules
