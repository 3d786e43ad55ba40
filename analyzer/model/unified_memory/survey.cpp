#include "analyzer/model/unified_memory/survey.hpp"

#include <algorithm>
#include <bitset>
#include <map>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/model/unified_memory/pages.hpp"

namespace memtoll::um {
namespace {

using PageSet = std::bitset<kPagesInBlock>;

PageSet pages_of(const PageSpan& span) { return ~PageSet() >> (kPagesInBlock - span.count) << span.first; }

Tally tally_of(const PageEvent& page_event) {
  Tally tally{.span = page_event.time, .stall = page_event.stall, .processors = page_event.processors};
  if (page_event.beside_kernel) tally.stall_beside_kernels = page_event.stall.expected;
  if (page_event.pass != 0) tally.first_pass = tally.last_pass = page_event.pass;
  if (page_event.moves()) {
    tally.transfer = length(page_event.time);
    tally.migrations = 1;
    tally.bytes = page_event.bytes;
  } else if (page_event.action == Action::fault) {
    (page_event.to == kCpu ? tally.cpu_faults : tally.gpu_faults) = page_event.faults;
    tally.writes = page_event.only_reads ? 0 : 1;
  } else if (page_event.action == Action::throttle) {
    tally.throttles = 1;
    tally.throttled = length(page_event.time);
  } else {
    (page_event.action == Action::flagged ? tally.flagged : tally.remote_maps) = 1;
  }
  return tally;
}

// The part of an extent that lies in one block.
struct Piece {
  Extent extent;
  PageSet pages;
  std::uint64_t bytes_beyond = 0;
  std::pair<AccessorId, std::uint64_t> visitor;

  void add(const PageEvent& page_event, const Tally& tally) {
    const PageSpan span(page_event);
    const std::uint64_t begin = page_event.address / kPage * kPage;
    extent.begin = pages.none() ? begin : std::min(extent.begin, begin);
    extent.end = std::max(extent.end, begin + span.count * kPage + span.bytes_beyond);
    extent.buffer = page_event.buffer;
    extent.tally += tally;
    const std::pair now(page_event.accessor, page_event.pass);
    if (std::exchange(visitor, now) != now) ++extent.tally.visits;
    pages |= pages_of(span);
    bytes_beyond = std::max(bytes_beyond, span.bytes_beyond);
  }
};

class Survey {
 public:
  explicit Survey(Activity& activity) : activity_(activity) {}

  // Both cursors must be at the start of a block's events. They end at the start of the next block's.
  void read_block(PageEvents::Cursor& ahead, PageEvents::Cursor& behind) {
    const PageEvent first = ahead.peek();
    const auto inside = [&](const PageEvents::Cursor& at) {
      return !at.done() && BlockKey{}(at.peek()) == BlockKey{}(first);
    };
    history_ = {};
    evicted_.reset();
    for (; inside(ahead); ahead.advance()) history_.add(ahead.peek());
    for (; inside(behind); behind.advance()) gather(behind.peek());
    activity_.touched_bytes += history_.touched_bytes();

    const bool host_filled = first.action == Action::fault && first.to == kCpu && !first.only_reads;
    for (auto& [extents, piece] : pieces_) {
      piece.extent.tally.distinct = piece.pages.count() * kPage + piece.bytes_beyond;
      if (host_filled) piece.extent.filled_by = first.accessor;
      extend(extents, piece.extent);
    }
    pieces_.clear();
  }

  void finish() {
    for (const auto& [extents, extent] : open_) extents->add(extent);
  }

 private:
  void gather(const PageEvent& page_event) {
    const PageSpan span(page_event);
    const PageSet pages = pages_of(span);
    const auto [pattern, most_moves] = history_.classify(page_event);
    Tally tally = tally_of(page_event);
    tally.most_moves = most_moves;
    if (page_event.action == Action::eviction || page_event.action == Action::no_room) {
      evicted_from_ = page_event.moves() ? page_event.from : page_event.to;
      pieces_[&activity_.pressure[evicted_from_].evicted].add(page_event, tally);
      if (page_event.moves()) evicted_ |= pages;
      return;
    }
    if (page_event.moves() && evicted_.any()) {
      tally.reloaded = page_event.bytes * (evicted_ & pages).count() / span.count;
      evicted_ &= ~pages;
      pieces_[&activity_.pressure[evicted_from_].evicted].extent.tally.reloaded += tally.reloaded;
    }
    if (page_event.action == Action::planned) return;
    pieces_[&activity_.stalls[{page_event.accessor, pattern}]].add(page_event, tally);
    if (pattern == Pattern::thrashing) pieces_[&activity_.thrashing].add(page_event, tally);
  }

  // A fault record names one page of the many that the driver then maps, so gaps within a block are bridged.
  void extend(Extents* extents, const Extent& next) {
    const auto [entry, added] = open_.try_emplace(extents, next);
    if (added) return;
    Extent& open = entry->second;
    if (next.buffer.base != open.buffer.base || next.buffer.bytes != open.buffer.bytes ||
        next.begin >= open.end + kBlock) {
      extents->add(std::exchange(open, next));
      return;
    }
    open.begin = std::min(open.begin, next.begin);
    open.end = std::max(open.end, next.end);
    open.tally += next.tally;
    open.tally.distinct = std::min(open.tally.distinct, open.end - open.begin);  // An address can be used again.
    if (!open.filled_by) open.filled_by = next.filled_by;
  }

  Activity& activity_;
  PageHistory history_;
  PageSet evicted_;  // Evicted pages of this block that have not come back yet.
  std::int32_t evicted_from_ = 0;
  std::map<Extents*, Piece> pieces_;
  std::map<Extents*, Extent> open_;
};

}  // namespace

void survey(const PageEvents& page_events, Activity& activity) {
  Survey survey(activity);
  for (PageEvents::Cursor ahead(page_events), behind(page_events); !ahead.done();) survey.read_block(ahead, behind);
  survey.finish();
}

}  // namespace memtoll::um
