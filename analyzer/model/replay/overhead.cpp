#include "analyzer/model/replay/overhead.hpp"

#include <algorithm>

#include "memtoll/facts.hpp"

namespace memtoll {
namespace {

constexpr Ns kCallbacks = 300;
// The cost is measured in a tight loop with warm caches, so a real program may pay more or less.
constexpr Estimate<double> kOverheadScale{1.4, 1.0, 0.6};
// torch.profiler can add 70% to a step of small operations, and a lean tool next to nothing.
constexpr Ns kDearestRecorder = 10 * kMicrosecond;
constexpr Estimate<double> kUnknownShare{0.5, 0.25, 0};

}  // namespace

Overhead RecorderCost::of(const Group& group, Bound bound) const {
  if (unknown) {
    const Ns most = to_ns(2 * kUnknownShare[bound] * kDearestRecorder);
    return {most, most, group.is_copy() ? gpu_copy : 0, kUnknownShare[bound]};
  }
  const bool copies = group.has_op && group.kind != OpKind::kernel;
  const Ns whole = !group.has_op ? wait : !copies ? launch : group.sums.blocking_calls > 0 ? blocking_copy : async_copy;
  const auto scaled = [&](Ns time) { return to_ns(static_cast<double>(time) * kOverheadScale[bound]); };
  const Ns before = std::min(whole, kCallbacks);
  return {scaled(whole - before), scaled(before), scaled(copies ? gpu_copy : 0)};
}

RecorderCost recorder_cost(const Trace& trace) {
  if (trace.format != Format::memtoll) return {.unknown = true};
  RecorderCost cost;
  for (const auto& [device, facts] : trace.devices) {
    if (!facts.number(fact::launch_overhead_ns)) continue;
    for (const auto& [key, value] : {std::pair(fact::launch_overhead_ns, &cost.launch),
                                     {fact::async_copy_overhead_ns, &cost.async_copy},
                                     {fact::blocking_copy_overhead_ns, &cost.blocking_copy},
                                     {fact::wait_overhead_ns, &cost.wait},
                                     {fact::gpu_copy_overhead_ns, &cost.gpu_copy}}) {
      *value = std::clamp<Ns>(facts.number(key).value_or(*value), 0, kMillisecond);
    }
    break;
  }
  return cost;
}

}  // namespace memtoll
