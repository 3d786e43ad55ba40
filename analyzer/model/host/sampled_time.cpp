#include "analyzer/model/host/sampled_time.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "memtoll/facts.hpp"

namespace memtoll {
namespace {

// The main thread counts as the user's unless another runs Python code for this many times as long.
constexpr Ns kMainThreadWeight = 16;
// Blocked time counts this many times less, so that it decides only where no thread was seen to run.
constexpr Ns kBlockedWeight = 1 << 14;

void add_time(PlaceTimes& times, HostPlaceId place, Ns time) {
  if (time <= 0 || place == 0) return;
  const auto known = std::ranges::find(times, place, &PlaceTime::place);
  if (known == times.end()) return times.push_back({place, time});
  accumulate(known->time, time);
}

std::optional<std::uint32_t> find_busiest(const Trace& trace) {
  std::map<std::uint32_t, Ns> running;
  trace.host.for_each([&](const HostStretch& stretch) {
    const Ns weight = stretch.state == HostState::blocked ? kBlockedWeight : 1;
    if (stretch.stack != 0) accumulate(running[stretch.thread], (stretch.end - stretch.start) / weight);
  });
  if (running.empty()) return std::nullopt;
  const std::optional<std::int64_t> pid = trace.facts.number(fact::pid);
  const auto weight = [&](const auto& entry) { return entry.second / (entry.first == pid ? 1 : kMainThreadWeight); };
  return std::ranges::max_element(running, {}, weight)->first;
}

}  // namespace

SampledTime::SampledTime(const Trace& trace, HostUse& use)
    : places_(trace, use.places), next_(trace.host), busiest_python_thread_(find_busiest(trace)) {}

void SampledTime::advance(Ns time) {
  std::erase_if(recent_, [&](const Stretch& stretch) { return stretch.end <= now_; });
  for (; !next_.done() && next_.peek().start < time; next_.advance()) {
    HostStretch stretch = next_.peek();
    Ns& end = ends_.try_emplace(stretch.thread, stretch.start).first->second;
    stretch.start = std::max(stretch.start, end);  // In a damaged file, a thread's stretches can overlap.
    end = std::max(end, stretch.end);
    // Before the first call, only the present matters.
    if (!gaps_.empty() || stretch.end >= time) recent_.push_back({stretch, places_.index_of(stretch)});
  }
  for (const Stretch& stretch : recent_) {
    const auto found = gaps_.find(stretch.thread);
    if (found == gaps_.end()) continue;
    Gap& gap = found->second;
    add_time(gap.times, stretch.place, overlap({stretch.start, stretch.end}, {std::max(now_, gap.from), time}));
  }
  now_ = std::max(now_, time);
}

PlaceTimes SampledTime::take_gap(std::uint32_t thread, Ns next_from) {
  return std::exchange(gaps_[thread], {.from = next_from}).times;
}

PlaceTimes SampledTime::within(std::uint32_t thread, Interval span) const {
  PlaceTimes times;
  for (const Stretch& stretch : recent_) {
    if (stretch.thread == thread) add_time(times, stretch.place, overlap({stretch.start, stretch.end}, span));
  }
  return times;
}

}  // namespace memtoll
