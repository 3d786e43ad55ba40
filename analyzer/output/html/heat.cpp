#include "analyzer/output/html/heat.hpp"

#include <algorithm>
#include <optional>

#include "analyzer/model/unified_memory/page_event.hpp"

namespace memtoll::html {
namespace {

constexpr std::size_t kMostHeatRows = 96;
constexpr unsigned kPageShift = 12;
constexpr unsigned kMicrosecondShift = 10;

std::optional<Layer> layer_of(const um::PageEvent& touch) {
  if (touch.action == um::Action::fault) return touch.to == kCpu ? Layer::cpu_faults : Layer::gpu_faults;
  if (touch.moves()) return touch.to == kCpu ? Layer::to_host : Layer::to_gpu;
  return std::nullopt;
}

template <class Visit>
void for_each_touch(const Trace& trace, Visit visit) {
  trace.um.for_each([&](const UmEvent& event) {
    const std::optional<um::PageEvent> touch = um::decode(event);
    if (const auto layer = touch ? layer_of(*touch) : std::nullopt) visit(*touch, *layer);
  });
}

}  // namespace

void HeatAxis::include(std::uint64_t first, std::uint64_t last, std::size_t most_slots) {
  const auto coarsen = [&] {
    for (std::uint64_t& slot : slots) slot >>= 1U;
    slots.erase(std::unique(slots.begin(), slots.end()), slots.end());
    ++shift;
  };
  while ((last - first) >> shift > most_slots) coarsen();
  for (std::uint64_t slot = first >> shift; slot <= last >> shift; ++slot) {
    const auto place = std::ranges::lower_bound(slots, slot);
    if (place == slots.end() || *place != slot) slots.insert(place, slot);
  }
  while (slots.size() > most_slots) coarsen();
}

std::size_t HeatAxis::slot_of(std::uint64_t value) const {
  return std::ranges::lower_bound(slots, value >> shift) - slots.begin();
}

Heat heat_of(const Trace& trace, Ns origin) {
  Heat heat{.rows = {kPageShift}, .columns = {kMicrosecondShift}};
  const auto time_of = [&](const um::PageEvent& touch) { return std::max<Ns>(0, touch.time.start - origin); };
  for_each_touch(trace, [&](const um::PageEvent& touch, Layer) {
    heat.rows.include(touch.address, touch.address + touch.bytes - 1, kMostHeatRows);
    heat.columns.include(time_of(touch), time_of(touch), Heat::kMostColumns);
  });
  const std::size_t width = heat.columns.slots.size();
  for (auto& cells : heat.cells) cells.resize(heat.rows.slots.size() * width);
  for_each_touch(trace, [&](const um::PageEvent& touch, Layer layer) {
    const std::size_t column = heat.columns.slot_of(time_of(touch));
    std::size_t row = heat.rows.slot_of(touch.address);
    for (std::uint64_t at = touch.address, end = at + touch.bytes; at < end; ++row) {
      const std::uint64_t next = std::min(end, (heat.rows.slots[row] + 1) << heat.rows.shift);
      heat.cells[static_cast<std::size_t>(layer)][row * width + column] += touch.moves() ? next - at : touch.faults;
      at = next;
    }
  });
  return heat;
}

}  // namespace memtoll::html
