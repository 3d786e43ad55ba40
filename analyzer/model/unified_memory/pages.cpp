#include "analyzer/model/unified_memory/pages.hpp"

#include <algorithm>

namespace memtoll::um {
namespace {

constexpr std::uint32_t kRepeated = 3;
constexpr std::uint32_t kThrashingHops = 5;  // Three round trips. The very first move is no hop.

}  // namespace

PageSpan::PageSpan(const PageEvent& touch) : first(touch.address % kBlock / kPage) {
  const std::uint64_t end = touch.address % kBlock + touch.bytes;
  count = (std::min(end, kBlock) + kPage - 1) / kPage - first;
  bytes_beyond = end - std::min(end, kBlock);
}

void PageHistory::add(const PageEvent& touch) {
  const PageSpan span(touch);
  bytes_beyond_ = std::max(bytes_beyond_, span.bytes_beyond);
  const bool demand = touch.action == Action::demand;
  const bool moves = touch.moves();
  for (Page& page : std::span(pages_).subspan(span.first, span.count)) {
    page.touched = true;
    if (moves) {
      ++page.moves;
      if (demand) ++page.fetches[touch.to == kCpu ? 1 : 0];
      if (demand && page.fetched && page.holder == touch.from) ++page.hops;
      page.holder = touch.to;
      page.fetched = demand;
    } else if (touch.action == Action::fault) {
      const std::pair fault(touch.accessor, touch.pass);
      if (touch.to != kCpu && std::exchange(page.last_fault, fault) != fault) ++page.faulting_passes;
    } else if (touch.action != Action::no_room) {
      page.flagged = true;
    }
  }
}

PageHistory::Judgement PageHistory::judge(const PageEvent& touch) const {
  const PageSpan span(touch);
  const bool host = touch.to == kCpu;
  Judgement judgement;
  std::size_t thrashing = 0;
  std::size_t repeated = 0;
  for (const Page& page : std::span(pages_).subspan(span.first, span.count)) {
    judgement.most_moves = std::max<std::uint64_t>(judgement.most_moves, page.moves);
    if (page.flagged || page.hops >= kThrashingHops) ++thrashing;
    if (page.fetches[host ? 1 : 0] >= kRepeated || (!host && page.faulting_passes >= kRepeated)) ++repeated;
  }
  // Most of its pages decide: one busy flag does not make the first load of a whole block thrashing.
  if (2 * repeated >= span.count) judgement.pattern = Pattern::repeated;
  if (2 * thrashing >= span.count) judgement.pattern = Pattern::thrashing;
  return judgement;
}

std::uint64_t PageHistory::touched_bytes() const {
  return std::ranges::count(pages_, true, &Page::touched) * kPage + bytes_beyond_;
}

}  // namespace memtoll::um
