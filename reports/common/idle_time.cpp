#include "reports/common/idle_time.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "reports/common/input.hpp"

namespace memtoll {
namespace {

// A framework takes up to this long to issue one operation.
constexpr Ns kDispatch = 300 * kMicrosecond;
// The agent's sampler can miss a gap up to this long.
constexpr Ns kBrief = 2 * kMillisecond;

Interval working_span(const Timeline& timeline) {
  if (const Loop* loop = timeline.loop()) return loop->issued;
  Sums work;
  for (const Group& group : timeline.groups) {
    if (group.has_op && group.kind != OpKind::copy && group.kind != OpKind::memset) work += group.sums;
  }
  return work.span;
}

std::vector<IdleGaps> idle_gaps(const Timeline& timeline) {
  std::vector<IdleGaps> idle(timeline.groups.size());
  const Interval working = working_span(timeline);
  Ns until = working.start;
  timeline.nodes.for_each([&](const TimelineNode& node) {
    if (node.start < working.start || node.start >= working.end) return;
    IdleGaps& own = idle[node.group];
    if (node.after_untimed) until = std::max(until, node.end);  // The GPU may have been busy all that time.
    const Ns gap = node.start - until;
    if (node.has_call && gap > 0 && timeline.is_recorded({until, node.start})) {
      own.time += gap;
      own.longest = std::max(own.longest, gap);
      if (gap <= kDispatch) own.dispatching += gap;
      if (gap > kDispatch && gap <= kBrief) own.brief += gap;
      ++own.count;
    }
    if (node.queues_untimed) until = std::max(until, node.end);
    if (timeline.groups[node.group].traits.role == ApiRole::launch && node.has_op())
      own.launching += std::min(kDispatch, overlap({node.start, std::min(node.end, node.op_start)}, {until, kLongest}));
    until = std::max({until, node.end, node.op_end});
  });
  return idle;
}

// Sums the causes that a reader would see as one: the same activity, in the same function or at the same line.
class CauseList {
 public:
  explicit CauseList(const Timeline& timeline) : timeline_(timeline) {}

  void add(const IdleCause& cause) {
    if (cause.time <= 0) return;
    const HostPlace& place = timeline_.host.places[cause.place];
    const bool is_anywhere =
        cause.launching || cause.activity == HostActivity::garbage || cause.activity == HostActivity::no_core;
    const std::string where = is_anywhere ? "" : site_key(timeline_.location_of(cause.place, cause.next).site);
    auto& [time, largest] = sums_[{cause.launching, cause.activity, place.function, where}];
    accumulate(time, cause.time);
    if (cause.time > largest.time) largest = cause;
  }

  std::vector<IdleCause> longest_first() const {
    std::vector<IdleCause> causes;
    for (const auto& [key, sum] : sums_) causes.emplace_back(sum.second).time = sum.first;
    std::ranges::stable_sort(causes, std::greater(), &IdleCause::time);
    return causes;
  }

 private:
  const Timeline& timeline_;
  std::map<std::tuple<bool, HostActivity, std::string, std::string>, std::pair<Ns, IdleCause>> sums_;
};

}  // namespace

IdleTime find_idle_time(const RuleInput& input) {
  const Timeline& timeline = input.timeline;
  IdleTime idle{.by_group = idle_gaps(timeline)};
  std::set<HostPlaceId> inputs;
  for (const auto& [activity, places] : find_inputs(timeline)) {
    for (const auto& [id, place] : places) inputs.insert(id);
  }
  CauseList causes(timeline);
  auto seen = timeline.host.sums.begin();
  for (GroupId id = 0; id < idle.by_group.size(); ++id) {
    const IdleGaps& gaps = idle.by_group[id];
    Ns left = gaps.time - gaps.dispatching;
    for (; seen != timeline.host.sums.end() && seen->first.first == id; ++seen) {
      const HostPlaceId place = seen->first.second;
      const Ns time = std::min(left, seen->second.idle);
      left -= time;
      if (!inputs.contains(place)) causes.add({timeline.host.places[place].activity, false, time, id, place});
    }
    const Ns brief = std::min(left, gaps.brief);
    causes.add({.time = left - brief, .next = id});
    causes.add({.launching = true, .time = gaps.dispatching + gaps.launching + brief, .next = id});
  }
  idle.causes = causes.longest_first();
  return idle;
}

}  // namespace memtoll
