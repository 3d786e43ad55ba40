#include "analyzer/model/light/whole_run.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "analyzer/model/sites/locator.hpp"
#include "analyzer/model/timeline/timeline.hpp"
#include "analyzer/trace/api_traits_cache.hpp"
#include "analyzer/trace/events.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::light {
namespace {

// A call is like those in the windows if it is at most this many times as large and as slow as any of them.
constexpr std::uint64_t kAlike = 4;

// A place, a function, and whether the calls are small copies.
using PlaceKey = std::tuple<std::uint32_t, NameId, bool>;

struct Amount {
  double calls = 0;
  double bytes = 0;

  void add(std::uint64_t more_calls, std::uint64_t more_bytes) {
    calls += static_cast<double>(more_calls);
    bytes += static_cast<double>(more_bytes);
  }
};

struct CallsAtPlace {
  Amount in_loop;  // These four describe the windows.
  Amount elsewhere;
  std::uint64_t largest = 0;
  Ns longest = 0;
  Amount counted;  // These two describe the whole run, without its rare calls.
  std::optional<Interval> span;

  // All further calls of a place that the loop uses are taken to be the loop's.
  Scale scale(bool of_loop) const {
    if (in_loop.calls > 0 && !of_loop) return {};
    const Amount seen = in_loop.calls > 0 ? in_loop : elsewhere, rest = in_loop.calls > 0 ? elsewhere : Amount();
    const double calls = std::max(1.0, share(counted.calls - rest.calls, seen.calls));
    return {calls, seen.bytes > 0 ? std::max(1.0, (counted.bytes - rest.bytes) / seen.bytes) : calls};
  }
};

template <class T>
T middle_of(std::vector<T> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

class Comparison {
 public:
  Comparison(const OrderedEvents& events, const Timeline& timeline, Locator& locator)
      : events_(events), trace_(events.trace()), timeline_(timeline), locator_(locator), traits_(trace_) {}

  WholeRun run() {
    const LightRecording& light = *trace_.light;
    if (length(timeline_.active) > 0) active_ = light.real_span(timeline_.active);
    add_windows();
    light.counts.for_each([&](const CallCount& count) { add_to_totals(count); });
    run_.active = active_.value_or(Interval());
    estimate_steps();
    light.counts.for_each([&](const CallCount& count) { add_to_calls(count); });
    for (auto& [key, calls] : calls_) run_.calls.push_back(calls);
    for (const Group& group : timeline_.groups) {
      const auto place = places_.find({group.location, group.api, group.small});
      const bool has_counts = place != places_.end() && !group.in_graph && !is_poll(group.traits.role);
      run_.groups.push_back(has_counts ? std::optional(place->second.scale(group.phase == Phase::loop)) : std::nullopt);
    }
    return std::move(run_);
  }

 private:
  static bool was_done(const CallCount& count) { return count.result == 0 && !count.maybe_captured; }
  static bool is_small(const CallCount& count) { return count.is_copy && count.bytes / count.calls <= kSmallCopy; }

  PlaceKey key_of(const CallCount& count) {
    return {locator_.index_of({.api = count.api, .stack = count.stack}), count.api, is_small(count)};
  }

  bool is_rare(const CallCount& count, const CallsAtPlace& place) {
    if (place.in_loop.calls + place.elsewhere.calls == 0) return true;
    // A glimpse of a place before the loop says little about what it does later.
    const Loop* loop = timeline_.loop();
    const auto real = [&](Ns time) { return trace_.light->real_time(time); };
    if (loop != nullptr && place.in_loop.calls == 0 && count.span.end > real(loop->start) &&
        count.span.start < real(loop->span().end))
      return true;
    const Ns time = count.duration / static_cast<Ns>(count.calls);
    return (time >= kMillisecond && time / static_cast<Ns>(kAlike) > place.longest) ||
           count.bytes / count.calls / kAlike > std::max(place.largest, kSmallCopy);
  }

  void add_windows() {
    events_.for_each([&](const Event& event) {
      const ApiRole role = traits_.of(event.call.api).role;
      if (!event.opens_call() || !is_counted(role) || (role == ApiRole::copy && !event.has_op())) return;
      const bool copies = role == ApiRole::copy;
      const std::uint64_t bytes = is_wait(role) ? 0 : std::max(event.call.amount, copies ? event.op.bytes : 0);
      CallsAtPlace& place = places_[{locator_.index_of(event.call), event.call.api, copies && bytes <= kSmallCopy}];
      (timeline_.phases.phase_at(event.call.start) == Phase::loop ? place.in_loop : place.elsewhere).add(1, bytes);
      place.largest = std::max(place.largest, bytes);
      place.longest = std::max(place.longest, event.call.end - event.call.start);
    });
  }

  void add_to_totals(const CallCount& count) {
    active_ = hull(active_.value_or(count.span), count.span);
    run_.totals.calls += count.calls;
    if (count.is_copy && count.maybe_captured) run_.maybe_captured += count.calls;
    if (!was_done(count)) return;
    if (traits_.of(count.api).role == ApiRole::graph_launch) run_.graph_launches += count.calls;
    if (count.is_copy) count_copies(run_.totals, count.direction, count.src, count.dst, {count.calls, count.bytes});
    CallsAtPlace& place = places_[key_of(count)];
    if (!is_rare(count, place)) place.counted.add(count.calls, count.bytes);
    place.span = hull(place.span.value_or(count.span), count.span);
  }

  // The time in the loop's windows in which no step ran. Cutting a window to whole steps explains up to two of them.
  Ns time_without_steps(const Loop& loop) const {
    Ns rest = 0;
    for (const Interval window : trace_.light->windows) {
      const Ns inside = overlap(window, run_.loop);
      if (inside > 0) rest += inside - 2 * loop.mean_step();
    }
    for (const LightRecording::Piece& piece : trace_.light->pieces) rest -= overlap(piece.real, run_.loop);
    return std::max<Ns>(0, rest);
  }

  // The calls that most steps make are counted, and so they count the steps. A loop without any is judged by its time.
  void estimate_steps() {
    const Loop* loop = timeline_.loop();
    if (loop == nullptr) return;
    std::vector<double> scales;
    std::vector<Ns> starts, ends;
    for (const auto& [key, place] : places_) {
      const bool in_most_steps = 2 * place.in_loop.calls >= static_cast<double>(loop->steps);
      if (!in_most_steps || !place.span || is_poll(traits_.of(std::get<1>(key)).role)) continue;
      scales.push_back(place.scale(true).calls);
      starts.push_back(place.span->start);
      ends.push_back(place.span->end);
    }
    run_.loop = trace_.light->real_span(loop->span());
    const Ns paused = std::clamp<Ns>(trace_.facts.number(fact::paused_ns).value_or(0), 0, kMaxTime);
    const Ns unpaused = trace_.facts.number(fact::last_seen_ns).value_or(kMaxTime) - paused;
    run_.steps =
        scales.empty()
            ? std::max(1.0, share(std::min(length(run_.loop), unpaused), loop->duration + time_without_steps(*loop)))
            : middle_of(scales);
    if (scales.empty()) return;
    // The first steps can take long to compile. So the loop begins no earlier than its steps need.
    const Ns end = std::max(run_.loop.end, middle_of(ends));
    const Ns needed = times(loop->duration, run_.steps);
    run_.loop = {std::min(run_.loop.start, std::max(middle_of(starts), end - needed - needed / 10)), end};
  }

  // The first call at one of the loop's places is often slow, as it loads code. That is warm-up.
  std::optional<Phase> phase_of(const CallCount& count, const CallsAtPlace& place, bool rare) const {
    if (timeline_.loop() == nullptr) return std::nullopt;
    if (place.in_loop.calls > 0 && !rare) return Phase::loop;
    const bool is_first = place.in_loop.calls > 0 && count.calls == 1 && count.span.start == place.span->start;
    if (is_first || count.span.end <= run_.loop.start) return Phase::start_up;
    const bool is_last = count.calls == 1 && count.span.end >= run_.loop.end;
    return is_last || count.span.start >= run_.loop.end ? Phase::teardown : Phase::loop;
  }

  void add_to_calls(const CallCount& count) {
    if (!was_done(count)) return;
    const PlaceKey key = key_of(count);
    const CallsAtPlace& place = places_[key];
    const bool rare = is_rare(count, place);
    const MemoryKind host = count.direction == Direction::htod   ? count.src
                            : count.direction == Direction::dtoh ? count.dst
                                                                 : MemoryKind::unknown;
    const CountedCalls kind{.location = std::get<0>(key),
                            .api = count.api,
                            .is_copy = count.is_copy,
                            .direction = count.direction,
                            .host_memory = host,
                            .small = is_small(count),
                            .phase = phase_of(count, place, rare),
                            .is_rare = rare,
                            .is_known = place.in_loop.calls + place.elsewhere.calls > 0,
                            .role = traits_.of(count.api).role,
                            .span = count.span};
    CountedCalls& calls =
        calls_.try_emplace({key, count.is_copy, count.direction, host, kind.phase, rare}, kind).first->second;
    calls.calls += count.calls;
    calls.bytes += count.bytes;
    accumulate(calls.held, count.duration);
    calls.longest = std::max(calls.longest, count.longest);
    calls.span = hull(calls.span, count.span);
  }

  const OrderedEvents& events_;
  const Trace& trace_;
  const Timeline& timeline_;
  Locator& locator_;
  ApiTraitsCache traits_;
  std::map<PlaceKey, CallsAtPlace> places_;
  std::map<std::tuple<PlaceKey, bool, Direction, MemoryKind, std::optional<Phase>, bool>, CountedCalls> calls_;
  std::optional<Interval> active_;
  WholeRun run_;
};

}  // namespace

WholeRun whole_run_of(const OrderedEvents& events, const Timeline& timeline, Locator& locator) {
  return Comparison(events, timeline, locator).run();
}

Scale scale_of(const Timeline& timeline, std::span<const GroupId> groups, std::optional<Phase> phase) {
  Scale sum{0, 0};
  double weights = 0;
  for (const GroupId id : groups) {
    const std::optional<Scale>& scale = timeline.whole_run->groups[id];
    if (!scale) continue;
    const Group& group = timeline.groups[id];
    const double weight = 1 + std::max<double>(0, group.sums.own + group.sums.waited);
    sum.calls += weight * scale->calls;
    sum.bytes += weight * (group.is_copy() && !group.small ? scale->bytes : scale->calls);
    weights += weight;
  }
  if (weights > 0) return {sum.calls / weights, sum.bytes / weights};
  const double steps = phase.value_or(Phase::loop) == Phase::loop ? timeline.whole_run->steps : 1;
  return {steps, steps};
}

Scale scale_of(const Timeline& timeline, GroupId group) {
  return scale_of(timeline, std::span(&group, 1), timeline.groups[group].phase);
}

}  // namespace memtoll::light
