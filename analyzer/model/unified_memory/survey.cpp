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

Tally tally_of(const PageEvent& touch) {
  Tally tally{.span = touch.time, .stall = touch.stall, .processors = touch.processors};
  if (touch.beside_kernel) tally.stall_beside_kernels = touch.stall.expected;
  if (touch.pass != 0) tally.first_pass = tally.last_pass = touch.pass;
  if (touch.moves()) {
    tally.transfer = length(touch.time);
    tally.migrations = 1;
    tally.bytes = touch.bytes;
  } else if (touch.action == Action::fault) {
    (touch.to == kCpu ? tally.cpu_faults : tally.gpu_faults) = touch.faults;
    tally.writes = touch.only_reads ? 0 : 1;
  } else if (touch.action == Action::throttle) {
    tally.throttles = 1;
    tally.throttled = length(touch.time);
  } else {
    (touch.action == Action::flagged ? tally.flagged : tally.remote_maps) = 1;
  }
  return tally;
}

// The part of an extent that lies in one cell.
struct Piece {
  Extent extent;
  PageSet pages;
  std::uint64_t bytes_beyond = 0;
  std::pair<AccessorId, std::uint64_t> visitor;

  void add(const PageEvent& touch, const Tally& tally) {
    const PageSpan span(touch);
    const std::uint64_t begin = touch.address / kPage * kPage;
    extent.begin = pages.none() ? begin : std::min(extent.begin, begin);
    extent.end = std::max(extent.end, begin + span.count * kPage + span.bytes_beyond);
    extent.buffer = touch.buffer;
    extent.tally += tally;
    const std::pair now(touch.accessor, touch.pass);
    if (std::exchange(visitor, now) != now) ++extent.tally.visits;
    pages |= pages_of(span);
    bytes_beyond = std::max(bytes_beyond, span.bytes_beyond);
  }
};

class Survey {
 public:
  explicit Survey(Activity& activity) : activity_(activity) {}

  // Both cursors stand at the start of a cell, and end at the start of the next.
  void read_cell(PageEvents::Cursor& ahead, PageEvents::Cursor& behind) {
    const PageEvent first = ahead.peek();
    const auto inside = [&](const PageEvents::Cursor& at) { return !at.done() && Cell{}(at.peek()) == Cell{}(first); };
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
  void gather(const PageEvent& touch) {
    const PageSpan span(touch);
    const PageSet pages = pages_of(span);
    const auto [pattern, most_moves] = history_.judge(touch);
    Tally tally = tally_of(touch);
    tally.most_moves = most_moves;
    if (touch.action == Action::eviction || touch.action == Action::no_room) {
      evicted_from_ = touch.moves() ? touch.from : touch.to;
      pieces_[&activity_.pressure[evicted_from_].evicted].add(touch, tally);
      if (touch.moves()) evicted_ |= pages;
      return;
    }
    if (touch.moves() && evicted_.any()) {
      tally.reloaded = touch.bytes * (evicted_ & pages).count() / span.count;
      evicted_ &= ~pages;
      pieces_[&activity_.pressure[evicted_from_].evicted].extent.tally.reloaded += tally.reloaded;
    }
    if (touch.action == Action::planned) return;
    pieces_[&activity_.stalls[{touch.accessor, pattern}]].add(touch, tally);
    if (pattern == Pattern::thrashing) pieces_[&activity_.thrashing].add(touch, tally);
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
  PageSet evicted_;  // Pages of this cell that have not come back yet.
  std::int32_t evicted_from_ = 0;
  std::map<Extents*, Piece> pieces_;
  std::map<Extents*, Extent> open_;
};

}  // namespace

void survey(const PageEvents& touches, Activity& activity) {
  Survey survey(activity);
  for (PageEvents::Cursor ahead(touches), behind(touches); !ahead.done();) survey.read_cell(ahead, behind);
  survey.finish();
}

}  // namespace memtoll::um
