#include "analyzer/pipeline/diff/whole_run.hpp"

#include <map>
#include <utility>

#include "analyzer/pipeline/merge/wall_time.hpp"

namespace memtoll::diff {

std::vector<Calls> calls_of_whole_run(const Trace& trace, const Timeline& timeline, std::vector<Calls> by_group) {
  const Ns origin = origin_of(trace.facts);
  const auto real = [&](Ns time) { return origin + trace.light->real_time(time - origin); };
  std::map<std::pair<std::uint32_t, NameId>, std::set<std::string>> rules;  // By place and function.
  for (GroupId id = 0; id < by_group.size(); ++id) {
    const Group& group = timeline.groups[id];
    Calls& calls = by_group[id];
    const light::Scale scale = light::scale_of(timeline, id);
    // The copies in graphs are in no total, and the counts stand for the other calls that they cover.
    const bool keeps_count = !is_counted(group.traits.role) || (group.in_graph && !group.is_copy());
    calls.count = keeps_count ? light::times(calls.count, scale.calls) : 0;
    calls.bytes = 0;
    calls.waits = {};
    calls.blocked = light::times(calls.blocked, scale.bytes);
    calls.gpu = light::times(calls.gpu, scale.bytes);
    calls.span = {real(calls.span.start), real(calls.span.end)};
    rules[{group.location, group.api}].insert(calls.rules.begin(), calls.rules.end());
  }
  for (const light::CountedCalls& counted : timeline.whole_run->calls) {
    const bool waits = is_synchronization(counted.role);
    by_group.push_back({.site = timeline.locations[counted.location].site,
                        .api = trace.name(counted.api),
                        .role = counted.role,
                        .is_copy = counted.is_copy,
                        .direction = counted.direction,
                        .host_memory = counted.host_memory,
                        .in_loop = counted.phase == Phase::loop,
                        .count = counted.calls,
                        .bytes = counted.bytes,
                        .waits = waits ? HostWaits{counted.calls, counted.held} : HostWaits(),
                        .span = {origin + counted.span.start, origin + counted.span.end},
                        .rules = rules[{counted.location, counted.api}],
                        .any_rule = counted.is_rare});
  }
  return by_group;
}

}  // namespace memtoll::diff
