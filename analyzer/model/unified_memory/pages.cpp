#include "analyzer/model/unified_memory/pages.hpp"

#include <algorithm>

namespace memtoll::um {
namespace {

constexpr std::uint32_t kRepeated = 3;
constexpr std::uint32_t kThrashingHops = 5;  // Three round trips. A page's first move does not count as a hop.

}  // namespace

PageSpan::PageSpan(const PageEvent& page_event) : first(page_event.address % kBlock / kPage) {
  const std::uint64_t end = page_event.address % kBlock + page_event.bytes;
  count = (std::min(end, kBlock) + kPage - 1) / kPage - first;
  bytes_beyond = end - std::min(end, kBlock);
}

void PageHistory::add(const PageEvent& page_event) {
  const PageSpan span(page_event);
  bytes_beyond_ = std::max(bytes_beyond_, span.bytes_beyond);
  const bool demand = page_event.action == Action::demand;
  const bool moves = page_event.moves();
  for (TextLayout& layout : std::span(pages_).subspan(span.first, span.count)) {
    layout.touched = true;
    if (moves) {
      ++layout.moves;
      if (demand) ++layout.fetches[page_event.to == kCpu ? 1 : 0];
      if (demand && layout.fetched && layout.holder == page_event.from) ++layout.hops;
      layout.holder = page_event.to;
      layout.fetched = demand;
    } else if (page_event.action == Action::fault) {
      const std::pair fault(page_event.accessor, page_event.pass);
      if (page_event.to != kCpu && std::exchange(layout.last_fault, fault) != fault) ++layout.faulting_passes;
    } else if (page_event.action != Action::no_room) {
      layout.flagged = true;
    }
  }
}

PageHistory::Classification PageHistory::classify(const PageEvent& page_event) const {
  const PageSpan span(page_event);
  const bool host = page_event.to == kCpu;
  Classification result;
  std::size_t thrashing = 0;
  std::size_t repeated = 0;
  for (const TextLayout& layout : std::span(pages_).subspan(span.first, span.count)) {
    result.most_moves = std::max<std::uint64_t>(result.most_moves, layout.moves);
    if (layout.flagged || layout.hops >= kThrashingHops) ++thrashing;
    if (layout.fetches[host ? 1 : 0] >= kRepeated || (!host && layout.faulting_passes >= kRepeated)) ++repeated;
  }
  // The majority of the event's pages decides, so that one busy flag cannot make a whole block's first load count as
  // thrashing.
  if (2 * repeated >= span.count) result.pattern = Pattern::repeated;
  if (2 * thrashing >= span.count) result.pattern = Pattern::thrashing;
  return result;
}

std::uint64_t PageHistory::touched_bytes() const {
  return std::ranges::count(pages_, true, &TextLayout::touched) * kPage + bytes_beyond_;
}

}  // namespace memtoll::um
