#include "analyzer/model/host/paces.hpp"

#include <cstdlib>
#include <limits>

namespace memtoll {
namespace {

constexpr std::uint64_t kFewestWaits = 4;
// A loader whose workers cannot keep up makes the loop wait at least once in as many batches as it has workers. A rarer
// wait is the one at the start of an epoch.
constexpr std::uint64_t kMostBatchesBetweenWaits = 40;
// Shares of the loop's time. Less waiting than this may be chance, and less than the second is ignored.
constexpr double kSteadyWaiting = 0.05;
constexpr double kSomeWaiting = 0.01;
// A gap that was not seen is suspected of being a wait if it takes this share.
constexpr double kLongUnseenGap = 1.0 / 3;

}  // namespace

void Paces::note(TimelineNode& node, HostPlaceId place, Ns time, bool beside) {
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
  const Ns period = node.start - waits.last_end;
  if (waits.count >= 2) {
    accumulate(waits.gap_changes, std::abs(node.gap - waits.last_gap));
    accumulate(waits.period_changes, std::abs(period - waits.last_period));
  }
  ++waits.count;
  accumulate(waits.time, time);
  waits.last_end = node.start;
  waits.last_gap = node.gap;
  waits.last_period = period;
}

Estimate<bool> Paces::judge(const Pace& pace, const Waits& waits) const {
  const HostActivity activity = timeline_.host.places[pace.place].activity;
  const Group& next = timeline_.groups[pace.group];
  const Loop* loop = timeline_.loop();
  if (pace.beside && activity != HostActivity::unseen) return {true, true, true};
  if (pace.beside) {  // Only a thread that sends something for each step can hold the loop back.
    return {.low = loop != nullptr && next.direction == Direction::htod && 2 * waits.count >= loop->steps};
  }
  const double part = share(waits.time, timeline_.recorded_length(loop != nullptr ? loop->span() : timeline_.active));
  if (waits.count < kFewestWaits || part < kSomeWaiting) return {};
  const bool steady = part >= kSteadyWaiting;
  const bool lasts_as_long = 2 * waits.gap_changes < waits.period_changes;
  switch (activity) {
    case HostActivity::loader:
      if (waits.count * kMostBatchesBetweenWaits < next.sums.count) return {};
      return {true, steady, steady};
    case HostActivity::queue:
      return {true, steady, steady};
    case HostActivity::socket:
    case HostActivity::sleep:
      return {!lasts_as_long, !lasts_as_long && steady, steady && 2 * waits.period_changes < waits.gap_changes};
    case HostActivity::threads:
      return {.low = steady && !lasts_as_long};
    default:
      return {.low = part >= kLongUnseenGap && !lasts_as_long};
  }
}

void Paces::finish() {
  std::vector<Pace>& paces = timeline_.host.paces;
  for (std::size_t id = 1; id < paces.size(); ++id) paces[id].holds = judge(paces[id], waits_[id]);
}

}  // namespace memtoll
