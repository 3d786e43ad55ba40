// Finds unified-memory pages that processors keep taking from each other.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <functional>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/text.hpp"
#include "reports/common/advice.hpp"
#include "reports/common/site_calls.hpp"
#include "reports/common/uvm_saving.hpp"
#include "reports/common/uvm_wording.hpp"

namespace memtoll::rules {
namespace {

using namespace um;

constexpr std::uint64_t kFewValues = 64 << 10;  // Up to this size, the data is flags and counters rather than arrays.

constexpr Advice kReadMostly{.example = "read_mostly"};

struct Contender {
  AccessorId id = 0;
  const Tally* tally = nullptr;
  Ns stall = 0;
};

// The accessors that stalled on thrashing pages, the worst first.
std::vector<Contender> contenders_of(const Activity& um) {
  std::vector<Contender> contenders;
  for (const auto& [key, extents] : um.stalls) {
    if (key.second != Pattern::thrashing) continue;
    contenders.push_back({key.first, &extents.total, stall_of(um.accessors[key.first], extents.total)});
  }
  std::ranges::stable_sort(contenders, std::greater(), &Contender::stall);
  return contenders;
}

// Names the worst accessor and the worst one on another processor, and counts the rest.
std::string describe_contenders(const RuleInput& input, const std::vector<Contender>& contenders) {
  const auto accessor = [&](const Contender& contender) -> const Accessor& { return input.um.accessors[contender.id]; };
  const Accessor& lead = accessor(contenders.front());
  const auto rival =
      std::ranges::find_if(contenders, [&](const Contender& one) { return accessor(one).device != lead.device; });
  std::string text = describe_accessor(input, lead);
  const std::size_t rest = contenders.size() - (rival == contenders.end() ? 1 : 2);
  if (rival != contenders.end()) text += (rest > 0 ? ", " : " and ") + describe_accessor(input, accessor(*rival));
  return capitalized(rest > 0 ? fmt::format("{} and {}", text, counted(rest, "other place")) : text);
}

std::string describe_driver(const Tally& total) {
  std::string text;
  if (total.flagged > 0) text += fmt::format(" The driver reported thrashing {}.", counted(total.flagged, "time"));
  if (total.throttles > 0) {
    text += fmt::format(" The driver throttled a processor {}, for {} in all.", counted(total.throttles, "time"),
                        format_duration(total.throttled));
  }
  if (total.remote_maps > 0) {
    text += fmt::format(" It stopped the moves with {}, so that one side went over the link for each access.",
                        counted(total.remote_maps, "remote mapping"));
  }
  return text;
}

std::string describe_what(const RuleInput& input, const std::vector<Contender>& contenders, Ns stall) {
  const Tally& total = input.um.thrashing.total;
  std::string text = fmt::format("{} of unified memory went back and forth between {}", format_bytes(total.distinct),
                                 describe_processors(total.processors));
  if (total.migrations > 0) {
    text += fmt::format(": {} in {}, and {} of the busiest page", format_bytes(total.bytes),
                        counted(total.migrations, "migration"), counted(total.most_moves / 2, "round trip"));
  }
  text += '.';
  if (stall > 0)
    text += fmt::format(" {} stalled about {}.", describe_contenders(input, contenders), format_duration(stall));
  return text + describe_driver(total);
}

Table table_of(const RuleInput& input) {
  Table table{.columns = kExtentColumns};
  table.columns.insert(table.columns.end(), {"between", "round trips", "migrated"});
  for (const Extent& extent : input.um.thrashing.worst) {
    auto& row = table.rows.emplace_back(extent_cells(input, extent));
    row.insert(row.end(), {describe_processors(extent.tally.processors), format_count(extent.tally.most_moves / 2),
                           format_bytes(extent.tally.bytes)});
  }
  return table;
}

// This can be known only if the faults of every processor involved were recorded.
bool is_only_read(const RuleInput& input, const Tally& tally) {
  const bool host = (tally.processors & processor(kCpu)) != 0;
  return tally.writes == 0 && tally.gpu_faults > 0 && (!host || input.trace.source(Source::um_cpu_faults).recorded());
}

void choose_fix(const RuleInput& input, const Accessor& lead, Finding& finding) {
  const Extent& worst = input.um.thrashing.worst.front();
  const Tally& tally = worst.tally;
  const std::string range = describe_extent(input, worst);
  const std::string home = describe_processors(processor(std::countr_zero(tally.processors)));
  const bool host = (tally.processors & processor(kCpu)) != 0;
  const bool at_once =
      tally.flagged + tally.throttles + tally.remote_maps > 0 || tally.stall_beside_kernels > tally.stall.expected / 4;
  if (is_only_read(input, tally)) {
    finding.fix = fmt::format(
        "Every fault was a read. After filling {}, mark it as read-mostly, so that each side keeps its own copy.{}",
        range, further_advice(input, framework_of(input, lead), kReadMostly));
    finding.price = fmt::format("{} on each processor that reads it.", format_bytes(tally.distinct));
    finding.trap = "A write discards all other copies. Faults show only a first access, so check that none follows.";
  } else if (at_once) {
    finding.fix = fmt::format(
        "Both sides use {} at once. Give each its own allocation, or let them take turns. If they must share it, keep "
        "it in one place, and let the other side reach it there.{}",
        range, how_to_keep_on_host(input, lead));
    finding.price = "None.";
    finding.trap =
        "The other side then reaches it over the link, which is slow for many accesses. A CPU cannot map "
        "GPU memory over PCIe, so there the preferred place must be the host.";
  } else if (host && tally.distinct <= kFewValues) {
    finding.fix = fmt::format(
        "Take {} out of unified memory. Keep these values in device memory on {}, and copy them to or from a pinned "
        "host variable where the host needs them, and wait for each copy. If the host only resets them, do that on the "
        "GPU.",
        range, home);
    finding.price = fmt::format("{} of pinned memory.", format_bytes(tally.distinct));
    finding.trap =
        "Memory moves in whole pages, and small managed variables share one. Move all that the host touches.";
  } else {
    finding.fix = fmt::format(
        "Leave {} on {}, and do the other side's part there or less often. If it must change sides on every step, move "
        "it in bulk: before each turn, prefetch it to {}, and likewise the other way.{}",
        range, home, describe_processors(processor(lead.device)), how_to_prefetch(input, lead));
    finding.price = "None.";
    finding.trap =
        "The saving is that of the prefetches, and leaving the data in place wins more. Read-mostly advice "
        "does not help pages that are written on every step.";
  }
}

void propose(const RuleInput& input, Proposals& proposals) {
  const std::vector<Contender> contenders = contenders_of(input.um);
  if (contenders.empty()) return;
  std::vector<AccessorId> accessors;
  StallReduction reduction;
  Ns stall = 0;
  for (const Contender& contender : contenders) {
    accessors.push_back(contender.id);
    accumulate(stall, contender.stall);
    add_prefetch_reduction(input, contender.id, *contender.tally, reduction);
  }
  const Tally& total = input.um.thrashing.total;
  const Accessor& lead = input.um.accessors[accessors.front()];
  Proposal proposal = proposal_about(input, accessors, input.um.thrashing, stall);
  proposal.edits = change_beyond(input, reduction, Pattern::repeated);
  // Once the driver acts against thrashing, the cost moves into remote accesses, which no record shows.
  proposal.always_report = total.flagged + total.throttles + total.remote_maps > 0;

  Finding& finding = proposal.finding;
  finding.count = std::max(finding.count, total.flagged + total.throttles + total.remote_maps);
  finding.details["round_trips"] = static_cast<std::int64_t>(total.most_moves / 2);
  finding.details["processors"] = describe_processors(total.processors);
  finding.details["throttled_ns"] = total.throttled;
  finding.what = describe_what(input, contenders, stall);
  finding.table = table_of(input);
  finding.why = "A page lives on one processor at a time. Each side's touch faults, and takes it from the other.";
  choose_fix(input, lead, finding);
  finding.basis = describe_basis(input, lead, *contenders.front().tally);
  proposals.push_back(std::move(proposal));
}

}  // namespace

Rule uvm_thrashing() {
  return {"uvm-thrashing",
          "Unified-memory pages go back and forth between processors.",
          {},
          propose,
          {.unified_memory = true}};
}

}  // namespace memtoll::rules
