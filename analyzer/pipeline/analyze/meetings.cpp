#include "analyzer/pipeline/analyze/meetings.hpp"

#include <algorithm>
#include <limits>
#include <span>
#include <utility>

#include "analyzer/base/function_names.hpp"

namespace memtoll {
namespace {

std::int32_t whole_microseconds(Ns time) {
  constexpr Ns kMost = std::numeric_limits<std::int32_t>::max();
  return static_cast<std::int32_t>(std::clamp(time / kMicrosecond, -kMost, kMost));
}

// FNV-1a, because summaries from other machines must get the same value.
std::uint32_t hash_of_kernel(std::string_view name) {
  std::uint32_t hash = 2166136261U;
  for (const unsigned char byte : name.substr(0, name.find('('))) hash = (hash ^ byte) * 16777619U;
  return hash;
}

// A meeting, as an index into Timeline::collectives and the time at which it ended.
struct MeetingPoint {
  std::size_t collective = 0;
  Ns end = 0;
};

// Some fixes are priced as a sum, and move no event in the replay. Their gain comes evenly while their calls are made.
void spread_over(Interval span, Ns gain, std::span<const MeetingPoint> points, std::span<Ns> ahead) {
  const auto first_after = [&](Ns time) {
    const auto found = std::ranges::find_if(points, [&](const MeetingPoint& point) { return point.end >= time; });
    return std::min<std::size_t>(found - points.begin(), points.size() - 1);
  };
  const std::size_t first = first_after(span.start), last = std::max(first, first_after(span.end));
  for (std::size_t at = first; at < ahead.size(); ++at)
    ahead[at] += to_ns(gain * share(std::min(at, last) - first + 1, last - first + 1));
}

Meetings::Gains gains_of(const Finding& finding, const Estimate<std::vector<Ns>>& head_starts,
                         std::span<const MeetingPoint> points, const Meetings& meetings) {
  const Saving gross = gross_saving(finding);
  const Ns saved = gross.expected > 0 ? gross.expected : gross.high;
  const std::vector<Ns>& sooner = gross.expected > 0 ? head_starts.expected : head_starts.high;
  // Only a head start that lasts is a gain. One that the process loses again, or has on one stream only, is not.
  std::vector<Ns> ahead(points.size());
  Ns kept = kLongest;
  for (std::size_t at = points.size(); at-- > 0;)
    ahead[at] = kept = std::clamp<Ns>(sooner[points[at].collective], 0, kept);
  if (const Ns unplaced = saved - ahead.back() - meetings.after; unplaced > 0 && !meetings.cut)
    spread_over(finding.span, unplaced, points, ahead);

  Meetings::Gains gains{.whole = std::max(saved, ahead.back())};
  Ns listed = 0;
  for (const Ns time : ahead) listed += kMicrosecond * gains.us.emplace_back(whole_microseconds(time - listed));
  return gains;
}

}  // namespace

Saving gross_saving(const Finding& finding) {
  const Saving steps = finding.step_saving.value_or(Saving()).scaled(static_cast<double>(finding.steps));
  const Saving& run = finding.saving;
  return {std::max(run.low, steps.low), std::max(run.expected, steps.expected), std::max(run.high, steps.high)};
}

Meetings meetings_of(const Trace& trace, const Timeline& timeline, const SelectedFindings& selected) {
  Meetings meetings{.cut = timeline.collectives.size() == kMostCollectives};
  std::vector<MeetingPoint> points;
  Ns inside = 0;
  for (std::size_t at = 0; at < timeline.collectives.size(); ++at) {
    const Collective& collective = timeline.collectives[at];
    const std::string& name = trace.name(collective.kernel);
    accumulate(inside, length(collective.span));
    meetings.sends = meetings.sends || contains(name, "Kernel_SendRecv");
    // A rank can leave these before the last one arrives. What it waited there counts towards the next meeting.
    if (contains_any(name, {"Kernel_SendRecv", "Kernel_Broadcast", "Kernel_Reduce_"})) continue;
    meetings.kernels.push_back(hash_of_kernel(name));
    meetings.inside_us.push_back(whole_microseconds(std::exchange(inside, 0)));
    meetings.spacing_us.push_back(points.empty() ? 0 : whole_microseconds(collective.span.end - points.back().end));
    points.push_back({at, collective.span.end});
  }
  if (points.empty()) return meetings;
  meetings.after = std::max<Ns>(0, timeline.active.end - points.back().end);
  for (const auto* findings : {&selected.findings, &selected.not_worth_fixing}) {
    for (const Finding& finding : *findings)
      meetings.gains.push_back(gains_of(finding, selected.head_starts[meetings.gains.size()], points, meetings));
  }
  return meetings;
}

}  // namespace memtoll
