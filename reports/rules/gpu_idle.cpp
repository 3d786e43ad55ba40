#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/text.hpp"
#include "reports/common/advice.hpp"
#include "reports/common/wording.hpp"

namespace memtoll::rules {
namespace {

// Shorter single gaps are common while libraries load.
constexpr Ns kLongGap = 500 * kMillisecond;
constexpr double kShareOfTheRun = 0.25;
// A framework takes up to this long to issue one operation. Preparing a batch takes longer.
constexpr Ns kDispatch = 300 * kMicrosecond;
constexpr std::size_t kRowsShown = 5;

constexpr Advice kFeedSooner{
    .example = "prepare_ahead",
    .fix =
        "Move that host work to another thread, so that it prepares the next step while the GPU runs this one. If it "
        "is compilation, keep shapes fixed and cache the compiled code."};
constexpr Advice kLaunchLess{.example = "launch_less",
                             .fix = "Capture the step in a graph, fuse its operations, or give each launch more work."};

// What the host did while no GPU had work: it ran its own code before a group's calls, or it was inside them.
struct Idle {
  Ns before = 0;
  Ns inside = 0;
  Ns longest = 0;
  Ns dispatching = 0;  // The part of `before` that lies in gaps of at most kDispatch.
  std::uint64_t gaps = 0;
};

// The loop. Without one, the time from the first kernel to the last, which leaves out most of start-up and teardown.
Interval working_span(const Timeline& timeline) {
  if (const Loop* loop = timeline.loop()) return loop->issued;
  Sums work;
  for (const Group& group : timeline.groups) {
    if (group.has_op && group.kind != OpKind::copy && group.kind != OpKind::memset) work += group.sums;
  }
  return work.span;
}

std::vector<Idle> idle_time(const Timeline& timeline) {
  std::vector<Idle> idle(timeline.groups.size());
  const Interval working = working_span(timeline);
  Ns until = working.start;
  timeline.nodes.for_each([&](const TimelineNode& node) {
    if (node.start < working.start || node.start >= working.end) return;
    Idle& own = idle[node.group];
    if (node.after_untimed) until = std::max(until, node.end);  // The GPU may have been busy all that time.
    if (node.has_call && node.start > until) {
      own.before += node.start - until;
      own.longest = std::max(own.longest, node.start - until);
      if (node.start - until <= kDispatch) own.dispatching += node.start - until;
      ++own.gaps;
    }
    if (node.queues_untimed) until = std::max(until, node.end);
    own.inside +=
        overlap({node.start, node.has_op() ? std::min(node.end, node.op_start) : node.end}, {until, kLongest});
    until = std::max({until, node.end, node.op_end});
  });
  return idle;
}

Table table_of(const RuleInput& input, const std::vector<Idle>& idle) {
  std::map<std::string, Ns> by_doing;
  for (GroupId id = 0; id < idle.size(); ++id) {
    const Group& group = input.timeline.groups[id];
    const std::string site = describe(input.timeline.location(group).site);
    const std::string& api = input.trace.name(group.api);
    const std::string call = site == api ? api : fmt::format("{} at {}", api, site);
    by_doing["in its own code, before " + call] += idle[id].before;
    by_doing["inside " + call] += idle[id].inside;
  }
  std::vector<std::pair<std::string, Ns>> rows(by_doing.begin(), by_doing.end());
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) { return row.second; });
  Table table{.columns = {"Idle", "The host was"}};
  for (const auto& [doing, time] : rows) {
    if (table.rows.size() < kRowsShown && time >= rows.front().second / 20)
      table.rows.push_back({format_duration(time), doing});
  }
  return table;
}

void propose(const RuleInput& input, Proposals& proposals) {
  const Timeline& timeline = input.timeline;
  if (input.trace.windows.size() > 1) return;  // A pause in the recording is no gap.
  const std::vector<Idle> idle = idle_time(timeline);
  std::vector<GroupId> groups;
  Idle all;
  for (GroupId id = 0; id < idle.size(); ++id) {
    const Idle& time = idle[id];
    if (time.gaps < kLoop && time.longest < kLongGap) continue;
    groups.push_back(id);
    all = {.before = all.before + time.before,
           .longest = std::max(all.longest, time.longest),
           .dispatching = all.dispatching + time.dispatching,
           .gaps = all.gaps + time.gaps};
  }
  const Interval judged = timeline.loop() != nullptr ? timeline.loop()->span() : timeline.active;
  if (share(all.before, timeline.timed_length(judged)) < kShareOfTheRun) return;

  const Group& worst =
      timeline.groups[*std::ranges::max_element(groups, {}, [&](GroupId id) { return idle[id].before; })];
  const Location& location = timeline.location(worst);
  const bool launch_bound = 2 * all.dispatching > all.before;
  Proposal proposal{.at_stake = all.before, .ceiling = all.before, .always_report = all.longest >= kLongGap};
  proposal.finding = {
      .count = all.gaps,
      .span = judged,
      .site = location.site,
      .range = input.trace.name(worst.range),
      .what = fmt::format(
          "The GPU was busy {} of the time. It sat idle for {} while the host ran its own code, in {} of up to {}.",
          format_busy_share(timeline.busy_share(judged)), format_duration(all.before), counted(all.gaps, "gap"),
          format_duration(all.longest)),
      .why = launch_bound
                 ? "The host needs longer to issue each operation than the GPU needs to run it."
                 : "The GPU has run out of work, and the code that runs before this line has yet to give it more.",
      .details = {{"idle_ns", all.before}, {"longest_gap_ns", all.longest}},
      .table = table_of(input, idle),
      .suspected = true};
  Finding& finding = proposal.finding;
  place_in_run(timeline, worst.phase, worst.loop, all.gaps >= kLoop, finding);
  advise(input, {.lead = &worst}, launch_bound ? kLaunchLess : kFeedSooner, finding);
  finding.trap =
      "memtoll cannot tell whether that host work can be moved, or whether the program was only waiting for input." +
      (finding.trap.empty() ? "" : ' ' + finding.trap);
  for (const GroupId id : groups) {
    const Edit moved{.gap_saved = idle[id].longest};
    proposal.edits.high.by_group[id] = moved;
    // Only in a loop can that work overlap another step.
    if (idle[id].gaps >= kLoop) proposal.edits.expected.by_group[id] = moved;
  }
  proposals.push_back(std::move(proposal));
}

}  // namespace

Rule gpu_idle() {
  return {"gpu-idle",
          "Long gaps and low use, with what the host was doing",
          {Source::copies, Source::kernels, Source::api_calls},
          propose};
}

}  // namespace memtoll::rules
