#include "analyzer/pipeline/diff/run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/model/replay/proposal.hpp"
#include "analyzer/model/timeline/timeline.hpp"
#include "analyzer/pipeline/analyze/analyze.hpp"
#include "analyzer/pipeline/analyze/costs.hpp"
#include "analyzer/pipeline/analyze/estimate.hpp"
#include "analyzer/pipeline/diff/gaps.hpp"
#include "analyzer/pipeline/diff/whole_run.hpp"
#include "analyzer/pipeline/merge/ranks.hpp"

namespace memtoll::diff {
namespace {

Calls calls_of(const Trace& trace, const Timeline& timeline, const Group& group, Ns origin) {
  return {.site = timeline.location(group).site,
          .api = trace.name(group.api),
          .role = group.traits.role,
          .kernel = trace.name(group.kernel),
          .is_copy = group.is_copy(),
          .direction = group.direction,
          .host_memory = group.host_memory,
          .in_loop = group.phase == Phase::loop,
          .count = group.sums.count,
          .bytes = group.sums.bytes,
          .host_faults = group.sums.paging.minor_faults + group.sums.paging.major_faults,
          .blocked = blocked_in(timeline, group),
          .gpu = group.sums.gpu,
          .span = {origin + group.sums.span.start, origin + group.sums.span.end}};
}

void merge(std::map<std::string, Calls>& all, const Calls& more) {
  const auto [entry, added] =
      all.try_emplace(fmt::format("{}\n{}\n{}\n{}\n{}\n{}", site_key(more.site), more.site.via, more.api, more.kernel,
                                  word(more.direction), word(more.host_memory)),
                      more);
  if (added) return;
  Calls& calls = entry->second;
  calls.count += more.count;
  calls.bytes += more.bytes;
  calls.host_faults += more.host_faults;
  accumulate(calls.blocked, more.blocked);
  accumulate(calls.gpu, more.gpu);
  calls.span = hull(calls.span, more.span);
  calls.rules.insert(more.rules.begin(), more.rules.end());
}

void merge(std::map<std::string, Finding>& all, const Finding& more) {
  const auto [entry, added] =
      all.try_emplace(fmt::format("{}\n{}\n{}\n{}\n{}\n{}", more.rule, site_key(more.site), more.site.via,
                                  detail_of(more, "direction"), more.phase ? word(*more.phase) : "", more.once),
                      more);
  if (added) return;
  Finding& match = entry->second;
  match.count += more.count;
  match.bytes += more.bytes;
  accumulate(match.blocked, more.blocked);
  accumulate(match.waited, more.waited);
}

void add_matches(const std::vector<Proposal>& proposals, std::vector<Calls>& by_group, const Timeline& timeline,
                 std::map<std::string, Finding>& matches) {
  for (const Proposal& proposal : proposals) {
    merge(matches, timeline.whole_run ? for_whole_run(timeline, proposal) : proposal.finding);
    for (const auto& [group, edit] : proposal.edits.high.by_group) by_group[group].rules.emplace(proposal.finding.rule);
  }
}

bool has_managed_memory(const Trace& trace) {
  bool any = !trace.hints.empty() || !trace.um.empty();
  trace.allocations.for_each([&](const Allocation& allocation) { any |= allocation.kind == MemoryKind::managed; });
  for (NameId id = 1; id < trace.name_count() && !any; ++id) {
    any = trace.name(id) == "cudaMallocManaged" || trace.name(id) == "cuMemAllocManaged";
  }
  return any;
}

void add_latencies(const Trace& trace, const Timeline& timeline, std::map<std::string, Histogram>& latencies) {
  std::vector<Histogram*> by_group;
  by_group.reserve(timeline.groups.size());
  for (const Group& group : timeline.groups) {
    by_group.push_back(group.traits.role == ApiRole::other ? nullptr : &latencies[trace.name(group.api)]);
  }
  timeline.nodes.for_each([&](const TimelineNode& node) {
    if (node.has_call && by_group[node.group] != nullptr) by_group[node.group]->add(std::max<Ns>(node.own(), 0));
  });
}

// Computed like the report's wall time, so that hosts whose clocks differ still count as running at the same time.
Ns active_time(const Report& report) {
  Clocks clocks;
  Spool<JobProcess> processes(kPendingItems);
  for (const ProcessSummary& process : report.processes) processes.push(clocks.add_process(process));
  const Ranks ranks(processes, clocks);  // Aligns the clocks of one job.
  return covered_time(processes, clocks, &JobProcess::active);
}

}  // namespace

void Workload::add(const Calls& calls) {
  const auto count = static_cast<double>(calls.count);
  if (!calls.kernel.empty()) {
    kernels[calls.kernel].count += count;
    kernels[calls.kernel].time += static_cast<double>(calls.gpu);
  }
  if (is_wait(calls.role)) waits += count;
  if (!calls.is_copy) return;
  copies += count;
  bytes += static_cast<double>(calls.bytes);
  if (calls.host_memory == MemoryKind::pageable) pageable_bytes += static_cast<double>(calls.bytes);
}

std::vector<Calls> Events::add(const Analysis& process) {
  const Trace& trace = process.trace;
  const Timeline& timeline = process.timeline;
  ++processes;
  const Ns origin = origin_of(trace.facts);
  if (length(timeline.active) > 0) {
    ++working;
    last_event = std::max(last_event, origin + process.report.processes.front().active.end);
  }
  for (const Finding& finding : process.report.findings) {
    if (!finding.suspected) first_finding = std::min(first_finding, origin + finding.span.start);
  }
  std::vector<Calls> own;
  own.reserve(timeline.groups.size());
  const std::vector<HostWaits> waits = host_waits_by_group(trace, timeline);
  for (const Group& group : timeline.groups) {
    own.push_back(calls_of(trace, timeline, group, origin));
    own.back().waits = waits[own.size() - 1];
    if (group.has_op && group.kind == OpKind::graph) untraced_graphs += group.sums.count;
    uses_jax = uses_jax || timeline.location(group).framework == Framework::jax;
    if (group.is_copy() && group.api == 0) copies_without_calls += group.sums.count;
  }
  add_matches(process.proposals, own, timeline, matches);
  for (GroupId id = 0; id < own.size(); ++id) {  // A wait that only completes a copy gets that copy's rules.
    const GroupId copy = timeline.groups[id].follows;
    if (copy != kNoGroup) own[id].rules.insert(own[copy].rules.begin(), own[copy].rules.end());
  }
  if (timeline.whole_run) own = calls_of_whole_run(trace, timeline, std::move(own));
  // Drop the groups that a filter excluded. They have no name.
  std::erase_if(own, [](const Calls& some) { return some.api.empty() && some.kernel.empty() && !some.is_copy; });
  for (const Calls& some : own) merge(calls, some);
  if (const std::optional<Loop>& found = process.report.time.loop; found && found->duration > longest_loop) {
    longest_loop = found->duration;
    loop = {};
    for (const Calls& some : own) {
      if (some.in_loop) loop.add(some);
    }
  }

  add_latencies(trace, timeline, latencies);
  managed_memory = managed_memory || has_managed_memory(trace);
  all_allocations = all_allocations && trace.source(Source::allocations).recorded();
  in_windows = in_windows || !timeline.windows.empty();
  longest_recorded = std::max(longest_recorded, timeline.whole_run ? length(timeline.whole_run->active)
                                                                   : timeline.recorded_length(timeline.active));
  return own;
}

const Loop* Run::loop() const {
  const std::optional<Loop>& found = report.time.loop;
  return found && found->mean_step() > 0 ? &*found : nullptr;
}

std::vector<const Run*> Run::with_repeats() const {
  std::vector<const Run*> all{this};
  for (const Run& repeat : repeats) all.push_back(&repeat);
  return all;
}

bool Run::is_from_before_phases() const {
  return !events && active > 0 && report.time.parts.times == TimeParts().times;
}

Run make_run(std::string name, Report report, Events events, const std::vector<NotSeen>& unfiltered) {
  Run run{.name = std::move(name), .report = std::move(report)};
  run.gaps = find_gaps(run.report, events, unfiltered);
  if (events.processes == run.report.processes.size()) run.events = std::move(events);
  run.active = run.events && run.events->in_windows ? run.events->longest_recorded : active_time(run.report);
  return run;
}

std::string detail_of(const Finding& finding, const std::string& key) {
  const auto detail = finding.details.find(key);
  const std::string* text = detail == finding.details.end() ? nullptr : std::get_if<std::string>(&detail->second);
  return text == nullptr ? "" : *text;
}

}  // namespace memtoll::diff
