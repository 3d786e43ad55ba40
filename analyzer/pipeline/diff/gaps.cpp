#include "analyzer/pipeline/diff/gaps.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzer/base/text.hpp"
#include "analyzer/findings/not_seen.hpp"
#include "analyzer/pipeline/coverage/coverage.hpp"
#include "analyzer/pipeline/coverage/unknown_kinds.hpp"
#include "analyzer/pipeline/coverage/wording.hpp"
#include "memtoll/facts.hpp"
#include "memtoll/losses.hpp"
#include "reports/rule.hpp"

namespace memtoll::diff {
namespace {

// In a report, an entry names the sources that it may have left empty. A budget needs every source whose figures it may
// have lowered, so this adds those.
NotSeen widened(NotSeen entry) {
  const std::string& code = entry.code;
  const bool is_no_copy = code == "nccl_traffic" || code == "mapped_host_memory" || code == "other_profiler_refused" ||
                          code == "cupti_leak" || code == "cupti_untested";
  if (code == gap_code::unknown_memory_kind || code == gap_code::unpriced_sites)
    return entry;  // Callers look these up by code.
  if (code == loss::bad_gpu_times) {
    entry.sources = {Source::kernels, Source::host_faults};
  } else if (code == loss::host_faults) {
    entry.sources = {Source::host_faults};
  } else if (code == loss::no_subscription) {
    entry.sources.insert(entry.sources.end(), {Source::api_calls, Source::host_faults});
  } else if (is_missing_time(entry) || code == gap_code::run_failed || (entry.sources.empty() && !is_no_copy)) {
    entry.sources = all_sources();
  }
  return entry;
}

// A summary of an older release has the totals, but no entry.
Gaps unknown_kinds(const Run& run) {
  if (const NotSeen* entry = run.report.gap(gap_code::unknown_memory_kind)) return {*entry};
  const std::uint64_t copies = copies_of_unknown_kind(run.report.totals);
  return copies == 0 ? Gaps() : Gaps{coverage::unknown_memory_kinds(copies)};
}

// A summary does not say whether graph nodes were traced, or whether each copy's call was recorded. Both are estimated
// from its counts of calls.
Events inferred_events(const Report& report) {
  Events events;
  std::uint64_t copy_calls = 0, graph_launches = 0, copies = 0;
  bool batches = false;
  for (const auto& [api, cost] : report.costs.apis) {
    const ApiRole role = api_traits(api).role;
    if (role == ApiRole::copy) copy_calls += cost.calls;
    if (role == ApiRole::graph_launch) graph_launches += cost.calls;
    batches = batches || api.find("Batch") != std::string::npos;
  }
  for (const auto& [kind, cost] : report.costs.copies) copies += cost.copies;
  if (graph_launches == 0 && !batches && copies > copy_calls) events.copies_without_calls = copies - copy_calls;
  for (const ProcessSummary& process : report.processes) {
    if (process.format == Format::nsys) events.untraced_graphs = graph_launches;
  }
  return events;
}

// Some rules need facts that belong to no Source: the GPU's link, or the host addresses of copies.
Gaps missing_facts(const Run& run, const RuleTraits& traits) {
  for (const ProcessSummary& process : run.report.processes) {
    const auto unknown_link = [](const auto& device) {
      return device.second.text(fact::link).empty() && !device.second.number(fact::pcie_generation);
    };
    const bool no_link = traits.needs_link && std::ranges::all_of(process.devices, unknown_link);
    if (!no_link && (!traits.needs_host_addresses || process.format == Format::memtoll)) continue;
    return {{.what = no_link ? "the GPU's link" : "the host addresses of copies",
             .code = no_link ? "unknown_link" : "unknown_addresses",
             .reason = "The capture does not have this.",
             .next_step = "Record the program with `memtoll run`."}};
  }
  return {};
}

}  // namespace

Gaps find_gaps(const Report& report, const Events& read, const std::vector<NotSeen>& unfiltered) {
  const Events inferred = read.processes == report.processes.size() ? Events{} : inferred_events(report);
  const std::uint64_t graphs = std::max(read.untraced_graphs, inferred.untraced_graphs);
  const std::uint64_t orphans = std::max(read.copies_without_calls, inferred.copies_without_calls);
  Gaps gaps;
  for (const auto* entries : {&unfiltered, &report.not_seen}) {
    for (const NotSeen& entry : *entries) {
      if (entry.state == Visibility::could_not_see) gaps.push_back(widened(entry));
    }
  }
  const auto said = [&](Source source) {
    return std::ranges::any_of(gaps, [&](const NotSeen& gap) { return gap.touches(source); });
  };
  if (shows_no_gpu_work(report) && !said(Source::copies)) {
    gaps.push_back({.what = "any GPU work",
                    .sources = all_sources(),
                    .code = "no_cuda_work",
                    .reason = "There is no copy or kernel to judge.",
                    .next_step = "Check that the program used the GPU, and that no filter leaves everything out."});
  }
  if (graphs > 0 && std::ranges::count(gaps, loss::whole_graphs, &NotSeen::code) == 0) {
    gaps.push_back({.what = "the inside of " + counted(graphs, "graph launch", "graph launches"),
                    .sources = {Source::copies},
                    .code = "untraced_graphs",
                    .reason = "A graph that is recorded whole has its copies in no total.",
                    .next_step = "Trace the nodes of graphs, as `memtoll run` does by default."});
  }
  if (orphans > 0 && !said(Source::api_calls)) {
    gaps.push_back({.what = "the calls behind " + counted(orphans, "copy", "copies"),
                    .sources = {Source::api_calls},
                    .code = "copies_without_calls",
                    .reason = "The time that the host waited for them is unknown.",
                    .next_step = "Record from the program's start, with `memtoll run`."});
  }
  for (const Source source : all_sources()) {
    if (report.visibility(source) != Visibility::could_not_see || said(source)) continue;
    gaps.push_back({.what = coverage::name_sources({source}),
                    .sources = {source},
                    .code = "not_recorded",
                    .reason = "The input does not say why.",
                    .next_step = "Record again with `memtoll run`."});
  }
  return gaps;
}

Gaps gaps_in(const Run& run, const std::vector<Source>& sources) {
  Gaps gaps;
  for (NotSeen gap : run.gaps) {
    const std::string all = coverage::name_sources(gap.sources);
    std::erase_if(gap.sources, [&](Source source) { return std::ranges::count(sources, source) == 0; });
    if (gap.sources.empty()) continue;
    if (gap.what.starts_with(all)) gap.what.replace(0, all.size(), coverage::name_sources(gap.sources));
    add_new(gaps, {gap});
  }
  return gaps;
}

Gaps gaps_in_times(const Run& run) { return gaps_in(run, {Source::copies, Source::kernels, Source::api_calls}); }

Gaps gaps_in_pageable_bytes(const Run& run) {
  Gaps gaps = gaps_in(run, {Source::copies});
  add_new(gaps, unknown_kinds(run));
  return gaps;
}

Gaps gaps_for_rule(const Run& run, std::string_view rule) {
  Gaps gaps = gaps_in_times(run);
  for (const Rule& known : all_rules()) {
    if (known.id == rule) add_new(gaps, gaps_in(run, known.needs));
  }
  const RuleTraits traits = traits_of_rule(rule);
  if (traits.unified_memory) add_new(gaps, gaps_in(run, {Source::um_migrations}));
  if (traits.needs_memory_kinds) add_new(gaps, unknown_kinds(run));
  // With events, the rules' matches are known even if their savings were not predicted.
  if (const NotSeen* unpriced = run.report.gap(gap_code::unpriced_sites); unpriced != nullptr && !run.events)
    add_new(gaps, {*unpriced});
  if (gaps.empty()) gaps = missing_facts(run, traits);
  return gaps;
}

const NotSeen* lost_records_of(const Run& run) {
  const auto found = std::ranges::find_if(run.gaps, [](const NotSeen& gap) {
    return gap.lost && !is_missing_time(gap) && !hides_only_graphs(gap) && gap.code != loss::bad_gpu_times &&
           (gap.touches(Source::copies) || gap.touches(Source::kernels) || gap.touches(Source::api_calls));
  });
  return found == run.gaps.end() ? nullptr : &*found;
}

bool is_missing_time(const NotSeen& gap) {
  return gap.code == "partly_paused" || gap.code == "unclean_end" || gap.code == "still_recording" ||
         gap.code == "writer_silent" || gap.code == loss::evicted;
}

bool hides_only_graphs(const NotSeen& gap) {
  return gap.code == "untraced_graphs" || gap.code == gap_code::graphs_between_windows ||
         gap.code == loss::whole_graphs;
}

void add_new(Gaps& gaps, const Gaps& more) {
  for (const NotSeen& gap : more) {
    if (std::ranges::count(gaps, gap.code, &NotSeen::code) == 0) gaps.push_back(gap);
  }
}

}  // namespace memtoll::diff
