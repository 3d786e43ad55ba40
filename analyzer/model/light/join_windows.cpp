#include "analyzer/model/light/join_windows.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "analyzer/model/light/whole_steps.hpp"
#include "analyzer/trace/api_traits_cache.hpp"
#include "analyzer/trace/events.hpp"

namespace memtoll::light {
namespace {

using Pieces = std::vector<LightRecording::Piece>;

// The piece that holds this real time, or else the next one.
Pieces::const_iterator piece_from(const Pieces& pieces, Ns time) {
  return std::ranges::upper_bound(pieces, time, {}, [](const auto& piece) { return piece.real.end; });
}

const LightRecording::Piece* piece_at(const Pieces& pieces, Ns time) {
  const auto piece = piece_from(pieces, time);
  return piece != pieces.end() && piece->real.start <= time ? &*piece : nullptr;
}

// A time between two pieces becomes the time at which they meet.
Ns joined_time(const Pieces& pieces, Ns time) {
  const auto piece = piece_from(pieces, time);
  if (piece == pieces.end()) return pieces.empty() ? 0 : pieces.back().real.end - pieces.back().moved_back;
  return (piece == pieces.begin() ? time : std::max(time, piece->real.start)) - piece->moved_back;
}

// The host is ahead of the GPU by about as much at the end of one piece as at the start of the next. Where it is ahead
// by more, the next piece must wait, or two operations of one stream would overlap.
Pieces place(const Trace& trace, const std::vector<Interval>& spans) {
  Pieces pieces;
  for (const Interval& span : spans) pieces.push_back({span});
  std::vector<std::map<std::uint32_t, Interval>> streams(pieces.size());
  for_each_event(trace, [&](const Event& event) {
    const auto* piece = piece_at(pieces, event.time());
    if (piece == nullptr || !event.has_call() || !event.has_op() || !event.op.has_usable_times()) return;
    const Interval op{event.op.start, event.op.end};
    Interval& busy = streams[piece - pieces.data()].try_emplace(trace.shape(event.op.shape).stream, op).first->second;
    busy = hull(busy, op);
  });
  for (std::size_t at = 1; at < pieces.size(); ++at) {
    Ns gap = pieces[at].real.start - pieces[at - 1].real.end;
    for (const auto& [stream, busy] : streams[at]) {
      if (const auto earlier = streams[at - 1].find(stream); earlier != streams[at - 1].end())
        gap = std::min(gap, busy.start - earlier->second.end);
    }
    pieces[at].moved_back = pieces[at - 1].moved_back + std::max<Ns>(0, gap);
  }
  return pieces;
}

// Replaces each record with what `moved` makes of it, and drops it if that is nothing.
template <class Records, class Move>
void move_all(Records& records, const Move& moved) {
  std::exchange(records, {}).for_each([&](auto record) {
    if (moved(record)) records.push(record);
  });
}

// GPU work goes with its call. Between windows, the agent stores the copies that it saw captured into a graph. They
// stay, because they give the graph's copies their lines.
void move_calls(Trace& trace, const Pieces& pieces) {
  const auto ops = std::exchange(trace.ops, {});
  const auto paging = std::exchange(trace.paging, {});
  decltype(ops)::Cursor op(ops);
  decltype(paging)::Cursor paged(paging);
  ApiTraitsCache traits(trace);
  move_all(trace.calls, [&](Call& call) {
    const auto* piece = piece_at(pieces, call.start);
    const bool is_last = !pieces.empty() && piece == &pieces.back();
    bool has_op = false;
    for (; !op.done() && op.peek().call <= call.id; op.advance()) {
      GpuOp moved = op.peek();
      has_op |= moved.call == call.id;
      if (piece == nullptr || moved.call != call.id) continue;
      moved.start -= moved.timed ? piece->moved_back : 0;
      moved.end -= moved.timed ? piece->moved_back : 0;
      trace.ops.push(moved);
    }
    for (; !paged.done() && paged.peek().call <= call.id; paged.advance()) {
      if (piece != nullptr && paged.peek().call == call.id) trace.paging.push(paged.peek());
    }
    call.start = joined_time(pieces, call.start);
    call.end =
        piece == nullptr ? call.start : (is_last ? call.end : std::min(call.end, piece->real.end)) - piece->moved_back;
    return piece != nullptr || (!has_op && call.result == 0 && traits.of(call.api).role == ApiRole::copy);
  });
}

}  // namespace

void join_windows(Trace& trace) {
  const Pieces& pieces = trace.light->pieces = place(trace, whole_steps(trace));
  move_calls(trace, pieces);
  const auto move_span = [&](auto& span) {
    const bool is_inside = piece_at(pieces, span.start) != nullptr;
    span.start = joined_time(pieces, span.start);
    span.end = joined_time(pieces, span.end);
    return is_inside || span.end > span.start;
  };
  move_all(trace.ranges, move_span);
  move_all(trace.host, move_span);
  move_all(trace.um, [&](UmEvent& event) {
    const auto* piece = piece_at(pieces, event.start);
    if (piece == nullptr) return false;
    event.start -= piece->moved_back;
    event.end -= piece->moved_back;
    return true;
  });
  const auto move_moment = [&](auto& record) {
    record.time = joined_time(pieces, record.time);
    return true;
  };
  move_all(trace.allocations, move_moment);
  move_all(trace.hints, move_moment);

  // What is left of the windows is one span, unless a filter has cut holes into it.
  std::vector<Interval> spans;
  for (Interval window : std::exchange(trace.windows, {})) {
    if (!move_span(window)) continue;
    if (spans.empty() || spans.back().end < window.start) spans.push_back(window);
    spans.back().end = window.end;
  }
  trace.windows = std::move(spans);
  trace.phases.reset();
  trace.seal();
}

}  // namespace memtoll::light
