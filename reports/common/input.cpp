#include "reports/common/input.hpp"

#include <algorithm>

namespace memtoll {
namespace {

constexpr double kShareOfWaiting = 0.05;
// Handing batches from one thread or process to another has a cost too, so moving less work than this can lose.
constexpr double kShareOfBuilding = 0.1;
constexpr std::uint64_t kLargestScalar = 16;

bool in_main_loop(const Group& group) { return group.phase.value_or(Phase::loop) == Phase::loop; }

bool sets_the_pace(const Timeline& timeline, HostPlaceId place) {
  return std::ranges::any_of(timeline.host.paces, [&](const Pace& pace) {
    return pace.place == place && !pace.beside && pace.holds.expected;
  });
}

// Code that runs before an upload may need what the last step computed, and then it cannot run ahead.
bool downloads_data(const Timeline& timeline) {
  return std::ranges::any_of(timeline.groups, [](const Group& group) {
    return in_main_loop(group) && group.repeats && group.direction == Direction::dtoh &&
           group.sums.largest > kLargestScalar;
  });
}

bool is_input(const Timeline& timeline, HostPlaceId id, const HostSums& total) {
  const HostPlace& place = timeline.host.places[id];
  switch (place.activity) {
    case HostActivity::loader:
    case HostActivity::queue:
      return sets_the_pace(timeline, id);
    case HostActivity::socket:
    case HostActivity::file:
    case HostActivity::loading:
      return true;
    case HostActivity::code:
      return place.located && !place.in_package && 2 * total.before_upload > total.time;
    default:
      return false;
  }
}

}  // namespace

Interval judged_span(const Timeline& timeline) {
  return timeline.loop() != nullptr ? timeline.loop()->span() : timeline.active;
}

const Location& location_of(const Timeline& timeline, HostPlaceId place, GroupId next) {
  const HostPlace& seen = timeline.host.places[place];
  return seen.located ? seen.location : timeline.location(timeline.groups[next]);
}

Inputs find_inputs(const Timeline& timeline) {
  std::map<HostPlaceId, InputPlace> places;
  for (const auto& [key, sums] : timeline.host.sums) {
    const auto [group, id] = key;
    if (sums.beside || !in_main_loop(timeline.groups[group]) || timeline.groups[group].background) continue;
    InputPlace& place = places[id];
    place.before[group] = sums;
    place.total += sums;
  }
  Inputs inputs;
  for (auto& [id, place] : places) {
    if (is_input(timeline, id, place.total)) inputs[timeline.host.places[id].activity][id] = std::move(place);
  }
  if (downloads_data(timeline)) inputs.erase(HostActivity::code);
  const Ns whole = timeline.timed_length(judged_span(timeline));
  std::erase_if(inputs, [&](const auto& entry) {
    HostSums all;
    for (const auto& [id, place] : entry.second) all += place.total;
    return all.gaps < kLoop || share(all.time, whole) < (is_work(entry.first) ? kShareOfBuilding : kShareOfWaiting);
  });
  return inputs;
}

}  // namespace memtoll
