#include "analyzer/model/host/paces.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace memtoll {
namespace {

constexpr std::uint64_t kFewestWaits = 4;
// A loader whose workers cannot keep up makes the loop wait at least once in as many batches as it has workers. A rarer
// wait may be the one at the start of an epoch, and is taken to be that beyond the second figure.
constexpr std::uint64_t kUsualWorkers = 12;
constexpr std::uint64_t kMostWorkers = 40;
// A producer cannot run far ahead. So after this many usual periods without a wait, it starts afresh.
constexpr Ns kPeriodsOfABreak = 4;
// Shares of the loop's time. Less waiting than this may be chance, and less than the second is ignored.
constexpr double kSteadyWaiting = 0.05;
constexpr double kSomeWaiting = 0.01;
// A gap that was not seen is suspected of being a wait if it takes this share.
constexpr double kLongUnseenGap = 1.0 / 3;

}  // namespace

void Paces::note(TimelineNode& node, HostPlaceId place, Ns time, Ns gap, bool beside) {
  std::vector<Pace>& paces = timeline_.host.paces;
  const Group& group = timeline_.groups[node.group];
  if (!in_main_loop(group) || paces.size() > std::numeric_limits<std::uint16_t>::max()) return;
  const std::uint32_t where = timeline_.host.places[place].located ? 0 : group.location;
  const auto [entry, added] = ids_.try_emplace({place, where, beside}, static_cast<std::uint16_t>(paces.size()));
  if (added) {
    paces.push_back({.place = place, .group = node.group, .beside = beside});
    waits_.emplace_back();
  }
  node.pace = entry->second;
  node.paced = RoughTime(time);

  Waits& waits = waits_[node.pace];
  const Ns period = node.start - std::exchange(waits.last_end, node.start);
  accumulate(waits.time, time);
  if (waits.count++ == 0) return;
  if (waits.count == 2) waits.usual_period = period;
  const HostActivity activity = timeline_.host.places[place].activity;
  const Ns longest = kPeriodsOfABreak * waits.usual_period;
  node.restarts_pace = period > longest && (activity == HostActivity::loader || activity == HostActivity::queue);
  waits.usual_period += (std::min(period, longest) - waits.usual_period) / kPeriodsOfABreak;
  if (!node.restarts_pace) waits.rhythm.add(gap, period);
}

Estimate<bool> Paces::judge(const Pace& pace, const Waits& waits, std::uint64_t uploads) const {
  const HostActivity activity = timeline_.host.places[pace.place].activity;
  const Group& next = timeline_.groups[pace.group];
  const Loop* loop = timeline_.loop();
  if (pace.beside && activity != HostActivity::unseen) return {true, true, true};
  if (pace.beside) {  // Only a thread that sends something for each step can hold the loop back.
    return {.low = loop != nullptr && next.direction == Direction::htod && 2 * waits.count >= loop->steps};
  }
  const double part = share(waits.time, timeline_.recorded_length(timeline_.judged_span()));
  if (waits.count < kFewestWaits || part < kSomeWaiting) return {};
  const bool steady = part >= kSteadyWaiting;
  const bool can_hold = !waits.rhythm.has_fixed_length(), is_timer = steady && waits.rhythm.is_timer();
  // Each batch comes with at least one of the next calls, and with one upload if the loop has any.
  const std::uint64_t batches = std::min(next.sums.count, uploads > 0 ? uploads : next.sums.count);
  const bool recurs = waits.count * kMostWorkers >= batches;
  const bool starves = steady && waits.count * kUsualWorkers >= batches;
  switch (activity) {
    case HostActivity::loader:
      return {recurs, starves, starves};
    case HostActivity::queue:
      return {is_timer || (can_hold && recurs), is_timer || (can_hold && starves), is_timer};
    case HostActivity::socket:
      return {can_hold, can_hold && steady, is_timer};
    case HostActivity::sleep:
      return {can_hold, steady && waits.rhythm.may_be_timer(), is_timer};
    case HostActivity::threads:
      return {can_hold && steady, is_timer, is_timer};
    default:
      return {.low = can_hold && part >= kLongUnseenGap};
  }
}

void Paces::finish() {
  std::vector<Pace>& paces = timeline_.host.paces;
  std::uint64_t uploads = 0;
  for (const Group& group : timeline_.groups) {
    if (group.direction == Direction::htod && in_main_loop(group)) uploads = std::max(uploads, group.sums.count);
  }
  for (std::size_t id = 1; id < paces.size(); ++id) {
    paces[id].holds = judge(paces[id], waits_[id], uploads);
    paces[id].by_the_clock = waits_[id].rhythm.is_timer();
  }
}

}  // namespace memtoll
