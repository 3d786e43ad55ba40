#include "reports/common/uvm_saving.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/model/replay/replay.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::um {
namespace {

// Besides its transfer, a prefetch costs kVisit for each block that it visits, and kRemapping to unmap and map a whole
// block's pages. docs/reference/unified-memory.md gives the measurement.
constexpr Estimate<double> kVisit{15e3, 10e3, 5e3};
constexpr Estimate<double> kRemapping{45e3, 30e3, 10e3};
// The share of a fault's time that its kernel loses. Some warps run on while others wait for a page.
constexpr Estimate<double> kExposed{0.7, 0.85, 1};

// The part of the faults' time that really delayed the accessor.
double exposed_stall(const Accessor& accessor, const Tally& tally, Bound bound) {
  const auto stall = static_cast<double>(tally.stall[bound]);
  if (accessor.device == kCpu) return stall;
  if (!accessor.compared || bound == Bound::low) return stall * accessor.weight * kExposed[bound];
  return std::max(bound == Bound::high ? stall : 0, accessor.weight * tally.stall.expected);
}

TimelineEdits change_in(const RuleInput& input, const StallReduction& reduction, Bound bound) {
  TimelineEdits edits;
  for (const auto& [id, saved] : reduction) {
    const Accessor& accessor = input.um.accessors[id];
    if (accessor.device == kCpu || accessor.group == kNoGroup) {
      accumulate(edits.cost, -saved[bound]);
    } else {
      const double part = share(saved[bound], input.timeline.groups[accessor.group].sums.gpu);
      edits.by_group[accessor.group].op.scale = std::max(0.0, 1 - part);
    }
  }
  return edits;
}

}  // namespace

Ns stall_of(const Accessor& accessor, const Tally& tally) {
  return to_ns(exposed_stall(accessor, tally, Bound::expected));
}

Rate link_rate(const RuleInput& input, const Accessor& accessor, const Tally& tally) {
  const bool host = accessor.device == kCpu;
  const std::int32_t gpu = host ? std::countr_zero(tally.processors) % kCpuBit : accessor.device;
  Rate rate = pinned_rate(input.trace, input.timeline, gpu, host ? Direction::dtoh : Direction::htod);
  const auto facts = input.trace.devices.find(gpu);
  const bool link_known = facts != input.trace.devices.end() && facts->second.number(fact::pcie_width).has_value();
  const double seen = input.um.migration_rate;
  if (rate.measured || seen <= 0 || (link_known && seen < rate.expected)) return rate;
  return {{0.9 * seen, seen, 1.1 * seen}, "as this run's largest migrations show", true};
}

void add_prefetch_reduction(const RuleInput& input, AccessorId id, const Tally& tally, StallReduction& reduction) {
  const Accessor& accessor = input.um.accessors[id];
  const Rate rate = link_rate(input, accessor, tally);
  const auto bytes = static_cast<double>(tally.bytes);
  // Between two GPUs, the link may be much faster than the host's. No prefetch is slower than the faults' transfers.
  const auto transfer = [&](Bound bound) {
    const Ns by_rate = time_at_rate(bytes, rate[bound]);
    return tally.transfer > 0 ? std::min(by_rate, tally.transfer) : by_rate;
  };
  for (const Bound bound : kBounds) {
    const double cost = transfer(bound) + kVisit[bound] * tally.visits + kRemapping[bound] * bytes / kBlock;
    // The host's faults may delay nothing while a GPU is busy.
    const double exposed = bound == Bound::high ? 1 : 1 - share(tally.stall_beside_kernels, tally.stall.expected);
    accumulate(reduction[id][bound], to_ns((exposed_stall(accessor, tally, bound) - cost) * exposed));
  }
}

Estimate<TimelineEdits> change_for(const RuleInput& input, const StallReduction& reduction) {
  Estimate<TimelineEdits> edits;
  for (const Bound bound : kBounds) edits[bound] = change_in(input, reduction, bound);
  return edits;
}

Estimate<TimelineEdits> change_beyond(const RuleInput& input, const StallReduction& reduction, Pattern cured) {
  StallReduction before;
  for (const auto& [key, extents] : input.um.stalls) {
    if (key.second <= cured) add_prefetch_reduction(input, key.first, extents.total, before);
  }
  StallReduction after = before;
  Estimate<TimelineEdits> edits;
  for (const Bound bound : kBounds) {
    for (const auto& [id, saved] : reduction) accumulate(after[id][bound], saved[bound]);
    const auto end = [&](const StallReduction& made) {
      Scenario scenario{change_in(input, made, bound), bound};
      replay(input.timeline, {&scenario, 1});
      return scenario.end;
    };
    edits[bound].cost = std::clamp(end(after) - end(before), -kLongest, kLongest);
  }
  return edits;
}

std::string describe_basis(const RuleInput& input, const Accessor& accessor, const Tally& tally) {
  const char* stall = accessor.compared ? "The stall is the difference from launches that did not fault."
                      : accessor.device != kCpu && tally.gpu_faults > 0
                          ? "The stall is the time that the driver spent on the faults."
                          : "The capture does not time these faults, so the stall is their transfers plus a typical "
                            "handling time.";
  const Rate rate = link_rate(input, accessor, tally);
  return fmt::format("{} The saving is net of moving the same bytes in bulk at {}, {}.", stall,
                     format_rate(rate.expected), rate.source);
}

}  // namespace memtoll::um
