#include "analyzer/output/html/heat.hpp"

#include <algorithm>
#include <optional>

#include "analyzer/model/unified_memory/page_event.hpp"

namespace memtoll::html {
namespace {

constexpr std::size_t kMostHeatRows = 96;
constexpr unsigned kPageShift = 12;
constexpr unsigned kMicrosecondShift = 10;

std::optional<Layer> layer_of(const um::PageEvent& page_event) {
  if (page_event.action == um::Action::fault) return page_event.to == kCpu ? Layer::cpu_faults : Layer::gpu_faults;
  if (page_event.moves()) return page_event.to == kCpu ? Layer::to_host : Layer::to_gpu;
  return std::nullopt;
}

template <class Visit>
void for_each_page_event(const Trace& trace, Visit visit) {
  trace.um.for_each([&](const UmEvent& event) {
    const std::optional<um::PageEvent> page_event = um::decode(event);
    if (const auto layer = page_event ? layer_of(*page_event) : std::nullopt) visit(*page_event, *layer);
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
  const auto time_of = [&](const um::PageEvent& page_event) { return std::max<Ns>(0, page_event.time.start - origin); };
  for_each_page_event(trace, [&](const um::PageEvent& page_event, Layer) {
    heat.rows.include(page_event.address, page_event.address + page_event.bytes - 1, kMostHeatRows);
    heat.columns.include(time_of(page_event), time_of(page_event), Heat::kMostColumns);
  });
  const std::size_t width = heat.columns.slots.size();
  for (auto& cells : heat.cells) cells.resize(heat.rows.slots.size() * width);
  for_each_page_event(trace, [&](const um::PageEvent& page_event, Layer layer) {
    const std::size_t column = heat.columns.slot_of(time_of(page_event));
    std::size_t row = heat.rows.slot_of(page_event.address);
    for (std::uint64_t at = page_event.address, end = at + page_event.bytes; at < end; ++row) {
      const std::uint64_t next = std::min(end, (heat.rows.slots[row] + 1) << heat.rows.shift);
      heat.cells[static_cast<std::size_t>(layer)][row * width + column] +=
          page_event.moves() ? next - at : page_event.faults;
      at = next;
    }
  });
  return heat;
}

}  // namespace memtoll::html
