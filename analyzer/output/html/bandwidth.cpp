#include "analyzer/output/html/bandwidth.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/model/timeline/rates.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::html {
namespace {

constexpr double kChipToChip = 450e9;  // Each way.

Direction direction_of(LaneKind lane) {
  if (lane == LaneKind::htod || lane == LaneKind::um_in) return Direction::htod;
  return lane == LaneKind::dtoh || lane == LaneKind::um_out ? Direction::dtoh : Direction::unknown;
}

}  // namespace

void Bandwidth::add(const Mark& mark, const Track& track) {
  const Direction direction = direction_of(track.lane.kind);
  if (direction == Direction::unknown || mark.bytes == 0 || mark.end <= mark.start) return;
  Sizes& like = sizes[{track.paint, direction, static_cast<int>(2 * std::log2(mark.bytes))}];
  const double rate = bytes_a_second(mark.bytes, mark.end - mark.start);
  like.slowest = like.copies == 0 ? rate : std::min(like.slowest, rate);
  like.fastest = std::max(like.fastest, rate);
  ++like.copies;
  like.bytes += mark.bytes;
  like.time += mark.end - mark.start;
  like.findings |= track.findings;
}

void Bandwidth::find_limits(const Trace& trace, const std::vector<Track>& tracks) {
  const auto add_limit = [&](std::string label, double rate) {
    if (rate > 0 && std::ranges::count(limits, label, &Limit::label) == 0) limits.push_back({std::move(label), rate});
  };
  for (const auto& device : trace.devices) {
    const Facts& gpu = device.second;
    const bool used = std::ranges::any_of(tracks, [&](const Track& track) {
      return track.lane.kind >= LaneKind::kernels && track.lane.kind <= LaneKind::local &&
             track.lane.number == device.first;
    });
    if (!used && trace.devices.size() > 1) continue;
    const std::int64_t generation = gpu.number(fact::pcie_generation).value_or(0);
    const std::int64_t width = gpu.number(fact::pcie_width).value_or(0);
    if (gpu.text(fact::link) == "nvlink-c2c") {
      add_limit("NVLink-C2C", kChipToChip);
    } else if (gpu.text(fact::link) != "integrated") {
      add_limit(fmt::format("PCIe {} x{}", generation, width), pcie_rate(generation, width));
    }
    add_limit("Pinned, as memtoll doctor measured", gpu.number(fact::pinned_htod_rate).value_or(0));
  }
}

}  // namespace memtoll::html
