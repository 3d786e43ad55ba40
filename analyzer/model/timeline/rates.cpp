#include "analyzer/model/timeline/rates.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/model/timeline/link.hpp"
#include "memtoll/facts.hpp"

namespace memtoll {
namespace {

constexpr std::uint64_t kMinCopyForRate = 1 << 20;  // Smaller copies show latency more than bandwidth.

// The first pageable copies also set up the driver's buffers.
constexpr std::uint64_t kWarmedUp = 8;
// Packet headers and flow control leave this share of a PCIe link to the payload.
constexpr Estimate<double> kLinkEfficiency{0.70, 0.82, 0.88};
// If the link is unknown, the bounds are the rates of PCIe 3, 4 and 5 with 16 lanes.
constexpr Estimate<double> kAnyLink{12e9, 24e9, 50e9};
// NVLink-C2C carries 450 GB/s each way on paper, but a user of a GH200 has measured 104 GB/s (vortex-data/vortex#7815).
constexpr Estimate<double> kChipToChip{90e9, 104e9, 360e9};
// A user of a DGX Spark has measured 27 GB/s through pinned buffers (vcruz305/vllm-exl3#28). The bounds are guesses.
constexpr Estimate<double> kOneMemory{10e9, 27e9, 60e9};
// One core's memcpy, which is how the driver stages pageable memory.
constexpr Estimate<double> kOneCore{6e9, 10e9, 16e9};
// To pin memory, Linux finds, zeroes and locks each page, and the driver maps it for the GPU.
constexpr Estimate<double> kPinning{1.5e9, 2.5e9, 6e9};

Rate measured(double rate, const char* source, double spread = 0.05) {
  return {{rate * (1 - spread), rate, rate * (1 + spread)}, source, true};
}

std::optional<Rate> from_doctor(const Facts& gpu, std::string_view key) {
  const std::int64_t rate = gpu.number(key).value_or(0);
  if (rate <= 0) return std::nullopt;
  return measured(static_cast<double>(rate), "as memtoll doctor measured", 0.1);
}

// The rate of a link that nothing has measured.
Rate assumed_rate(const Facts& gpu) {
  const LinkKind link = link_kind(gpu);
  if (link == LinkKind::coherent) return {kChipToChip, "on one user's GH200"};
  if (link == LinkKind::integrated) return {kOneMemory, "on one user's DGX Spark"};
  Rate nominal =
      nominal_pcie_rate(gpu.number(fact::pcie_generation).value_or(0), gpu.number(fact::pcie_width).value_or(0));
  if (nominal.expected > 0) return nominal;
  constexpr std::int64_t kLanes = 16, kUsualGeneration = 4;
  const auto unnamed = [](std::int64_t generation) {
    return fmt::format("if the link, which the capture does not name, is PCIe {} x16", generation);
  };
  const std::int64_t newest = newest_pcie_generation(gpu).value_or(kUsualGeneration + 1);
  if (newest > kUsualGeneration) return {kAnyLink, unnamed(kUsualGeneration)};
  Rate rate = nominal_pcie_rate(newest, kLanes);
  rate.low = std::min(rate.low, kAnyLink.low);  // The slot can be older than the GPU.
  rate.source = unnamed(newest) + ", the best that this GPU has";
  return rate;
}

template <class Key>
double rate_or_zero(const std::map<Key, double>& rates, const Key& key) {
  const auto found = rates.find(key);
  return found == rates.end() ? 0 : found->second;
}

}  // namespace

bool shows_the_links_speed(const Group& group) {
  return group.host_memory == MemoryKind::pinned && group.sums.beside_other_way < group.sums.gpu / 4;
}

BestRates best_rates(const std::vector<Group>& groups) {
  BestRates rates;
  for (const Group& group : groups) {
    if (group.sums.mean_bytes() < kMinCopyForRate) continue;
    const auto raise = [&](double& best, Ns time) { best = std::max(best, bytes_a_second(group.sums.bytes, time)); };
    if (shows_the_links_speed(group)) raise(rates.pinned[{group.device, group.direction}], group.sums.gpu);
    const bool fault_free = !group.faulted && group.sums.paging.calls >= kWarmedUp;
    if (fault_free && group.host_memory == MemoryKind::pageable && group.sums.blocking_calls == group.sums.count) {
      raise(rates.resident[group.direction], group.sums.own);
    }
    if (group.traits.role == ApiRole::pin) raise(rates.pinning, group.sums.own);
  }
  return rates;
}

double pcie_rate(std::int64_t generation, std::int64_t width) {
  constexpr std::array kLane{0.25e9, 0.5e9, 0.985e9, 1.969e9, 3.938e9, 7.563e9};
  if (generation < 1 || generation > std::ssize(kLane) || width < 1 || width > 32) return 0;
  return kLane[generation - 1] * static_cast<double>(width);
}

Rate nominal_pcie_rate(std::int64_t generation, std::int64_t width) {
  Rate rate{.source = fmt::format("by the nominal speed of PCIe {} x{}", generation, width)};
  for (const Bound bound : kBounds) rate[bound] = pcie_rate(generation, width) * kLinkEfficiency[bound];
  return rate;
}

Rate pinned_rate(const Trace& trace, const Timeline& timeline, std::int32_t device, Direction direction) {
  const auto seen = [&](Direction way) { return rate_or_zero(timeline.best_rates.pinned, {device, way}); };
  const bool inbound = direction == Direction::htod;
  if (const double rate = seen(direction); rate > 0) return measured(rate, "in this run");
  const Facts& gpu = facts_of_gpu(trace, device);
  if (auto rate = from_doctor(gpu, inbound ? fact::pinned_htod_rate : fact::pinned_dtoh_rate)) return *rate;
  if (const double rate = seen(inbound ? Direction::dtoh : Direction::htod); rate > 0) {
    return measured(rate, "the other way in this run", 0.15);
  }
  return assumed_rate(gpu);
}

Rate resident_rate(const Trace& trace, const Timeline& timeline, std::int32_t device, Direction direction) {
  const double seen = rate_or_zero(timeline.best_rates.resident, direction);
  if (seen > 0) return measured(seen, "in this run", 0.15);
  const auto key = direction == Direction::htod ? fact::pageable_htod_rate : fact::pageable_dtoh_rate;
  return from_doctor(facts_of_gpu(trace, device), key).value_or(Rate{kOneCore, "on a typical host"});
}

Rate pinning_rate(const Trace& trace, const Timeline& timeline, std::int32_t device) {
  const double seen = timeline.best_rates.pinning;
  if (seen > 0) return measured(seen, "in this run", 0.25);
  return from_doctor(facts_of_gpu(trace, device), fact::pinning_rate).value_or(Rate{kPinning, "on a typical host"});
}

}  // namespace memtoll
