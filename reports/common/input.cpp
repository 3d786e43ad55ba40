#include "reports/common/input.hpp"

#include <algorithm>

#include "reports/common/small.hpp"

namespace memtoll {
namespace {

constexpr double kShareOfWaiting = 0.05;
// Handing batches from one thread or process to another has a cost too, so moving less work than this can lose.
constexpr double kShareOfBuilding = 0.1;
// A wait in which the GPU idles for less than this share is not what starves it.
constexpr double kShareIdle = 0.1;

bool sets_the_pace(const Timeline& timeline, HostPlaceId place) {
  return std::ranges::any_of(timeline.host.paces, [&](const Pace& pace) {
    return pace.place == place && !pace.beside && pace.holds.expected;
  });
}

// Code that runs before an upload may need what the last step computed, and then it cannot run ahead.
bool downloads_data(const Timeline& timeline) {
  return std::ranges::any_of(timeline.groups, [](const Group& group) {
    return in_main_loop(group) && group.repeats && group.direction == Direction::dtoh && group.sums.largest > kScalar;
  });
}

// The kind of input that this place serves, if any.
std::optional<HostActivity> input_at(const Timeline& timeline, HostPlaceId id, const HostSums& total) {
  const HostPlace& place = timeline.host.places[id];
  const auto as = [](HostActivity activity, bool does) { return does ? std::optional(activity) : std::nullopt; };
  const bool leads_to_upload = place.located && !place.in_package && 2 * place.before_upload > total.time;
  switch (place.activity) {
    case HostActivity::loader:
    case HostActivity::queue:
      return as(place.activity, sets_the_pace(timeline, id));
    case HostActivity::socket:
    case HostActivity::file:
    case HostActivity::loading:
    case HostActivity::receiving:
      return place.activity;
    case HostActivity::code:
      return as(HostActivity::code, leads_to_upload);
    default:
      return std::nullopt;
  }
}

}  // namespace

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
    if (const auto kind = input_at(timeline, id, place.total)) inputs[*kind][id] = std::move(place);
  }
  // Workers that keep up are idle, and hand a batch over at once.
  if (auto receiving = inputs.extract(HostActivity::receiving); receiving && inputs.contains(HostActivity::loader))
    inputs[HostActivity::loader].merge(receiving.mapped());
  if (downloads_data(timeline)) inputs.erase(HostActivity::code);
  const Ns whole = timeline.timed_length(timeline.judged_span());
  std::erase_if(inputs, [&](const auto& entry) {
    HostSums all;
    for (const auto& [id, place] : entry.second) all += place.total;
    const bool gpu_has_work = !is_work(entry.first) && share(all.idle, all.time) < kShareIdle;
    return gpu_has_work || all.gaps < kLoop ||
           share(all.time, whole) < (is_work(entry.first) ? kShareOfBuilding : kShareOfWaiting);
  });
  return inputs;
}

}  // namespace memtoll
