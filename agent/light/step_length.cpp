#include "light/step_length.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

namespace memtoll::agent {
namespace {

constexpr std::size_t kMostPlaces = 4096;
// A place with a long period may only log or evaluate. It counts if the period is under half a second, or is a small
// part of the run so far.
constexpr Ns kAlwaysAffordable = 500 * kMillisecond;
constexpr Ns kNeverAffordable = 10 * kSecond;
constexpr Ns kPeriodsInRun = 50;
constexpr Ns kSilentPeriods = 3;
constexpr Ns kLongestSilence = 60 * kSecond;

}  // namespace

void StepLength::add(std::uint32_t stack, Ns time) {
  first_call_ = first_call_.value_or(time);
  if (places_.size() == kMostPlaces && !places_.contains(stack)) return;
  Place& place = places_[stack];
  if (place.calls > 0) place.gaps[place.calls % place.gaps.size()] = std::max<Ns>(0, time - place.last_call);
  ++place.calls;
  place.last_call = time;
}

// The gap in which half of the time passes, so that a burst of calls in each step does not hide the step. One long gap
// is no period.
Ns StepLength::Place::period() const {
  auto longest_first = gaps;
  std::ranges::sort(longest_first, std::greater());
  Ns left = std::accumulate(gaps.begin(), gaps.end(), Ns{0}) / 2;
  for (const Ns gap : longest_first) {
    left -= gap;
    if (left <= 0) return std::min(gap, longest_first[1]);
  }
  return 0;
}

Ns StepLength::guess(Ns now) {
  std::erase_if(places_, [&](const auto& entry) { return now - entry.second.last_call > kLongestSilence; });
  const Ns affordable =
      std::clamp((now - first_call_.value_or(now)) / kPeriodsInRun, kAlwaysAffordable, kNeverAffordable);
  Ns longest = 0;
  std::optional<Ns> shortest;
  for (const auto& [stack, place] : places_) {
    const Ns period = place.period();
    if (period == 0 || now - place.last_call > std::max(kSilentPeriods * period, kAlwaysAffordable)) continue;
    if (period <= affordable) longest = std::max(longest, period);
    shortest = std::min(shortest.value_or(period), period);
  }
  return std::max(longest, shortest.value_or(0));
}

}  // namespace memtoll::agent
