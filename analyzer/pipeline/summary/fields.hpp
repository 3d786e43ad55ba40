// The fields that only summaries store. findings/fields.hpp has the others, and says how such a list works.
#pragma once

#include "analyzer/findings/fields.hpp"
#include "analyzer/pipeline/summary/summary.hpp"

namespace memtoll {

void fields(auto& field, CopyTotal& total) {
  field("copies", total.copies);
  field("bytes", total.bytes);
}

void fields(auto& field, std::pair<MemoryKind, MemoryKind>& kinds) {
  field("src", kinds.first);
  field("dst", kinds.second);
}

void fields(auto& field, UmTotals& um) {
  field("htod_bytes", um.htod_bytes);
  field("dtoh_bytes", um.dtoh_bytes);
  field("htod_migrations", um.htod_migrations);
  field("dtoh_migrations", um.dtoh_migrations);
  field("gpu_faults", um.gpu_faults);
  field("cpu_faults", um.cpu_faults);
  field("bytes_by_cause", um.bytes_by_cause);
}

template <class Enum, class T>
struct ByWord {
  std::array<T, kCountOf<Enum>>& values;
  T absent;  // The value for a key that the summary's writer did not know yet.
};

void fields(auto& field, Totals& totals) {
  fields(field, totals.all);
  ByWord<Direction, CopyTotal> by_direction{totals.by_direction, {}};
  field("by_direction", by_direction);
  field("by_memory_kind", totals.by_memory_kind);
  field("pageable_copies", totals.pageable_copies);
  field("kernels", totals.kernels);
  field("memsets", totals.memsets);
  field("api_calls", totals.calls);
  field("um", totals.um);
}

void fields(auto& field, ApiCost& cost) {
  field("calls", cost.calls);
  field("own_ns", cost.own);
}

void fields(auto& field, CopyKind& kind) {
  field("direction", kind.direction);
  field("host_memory", kind.host_memory);
  field("size_class", kind.size_class);
}

void fields(auto& field, CopyCost& cost) {
  field("copies", cost.copies);
  field("bytes", cost.bytes);
  field("gpu_ns", cost.gpu);
}

void fields(auto& field, Costs& costs) {
  field("blocked_ns", costs.blocked);
  field("most_blocked_ns", costs.most_blocked);
  field("pageable_bytes", costs.pageable_bytes);
  field("apis", costs.apis);
  field("copies", costs.copies);
}

void fields(auto& field, ProcessSummary& process) {
  field("path", process.path);
  field("format", process.format);
  field("facts", process.facts);
  field("devices", process.devices);
  field("lifetime", process.lifetime);
  field("active", process.active);
  field("gpu_busy_ns", process.gpu_busy);
  field("saving_ns", process.saving);
  field("blocked_ns", process.blocked);
  field("kernels_ns", process.kernels);
  field("collective_ns", process.collective);
  field("busy_ns", process.busy);
}

void fields(auto& field, Loop& loop) {
  fields(field, static_cast<LoopLevel&>(loop));
  field("inner", loop.inner);
  field("issued", loop.issued);
  field("typical_step", loop.typical_step);
  field("longest_step_ns", loop.longest_step);
  field("paused_ns", loop.paused);
  field("step_times_ns", loop.step_times);
  field("steps_in_each", loop.steps_in_each);
}

void fields(auto& field, TimeUse& use) {
  field("loop", use.loop);
  field("saving_per_step_ns", use.step_saving);
  field("start_up_ns", use.start_up);
  field("teardown_ns", use.teardown);
  ByWord<TimePart, Ns> parts{use.parts.times, 0};
  field("parts_ns", parts);
  field("large_costs", use.large_costs);
}

void fields(auto& field, Meetings::Gains& gains) {
  field("us", gains.us);
  field("whole_ns", gains.whole);
}

void fields(auto& field, Meetings& meetings) {
  field("kernels", meetings.kernels);
  field("inside_us", meetings.inside_us);
  field("spacing_us", meetings.spacing_us);
  field("after_ns", meetings.after);
  field("cut", meetings.cut);
  field("sends", meetings.sends);
  field("gains", meetings.gains);
}

// Summaries of earlier releases have no saving for one step. Their reports divided the saving by the steps.
inline void fill_in_step_savings(std::vector<Finding>& findings) {
  for (Finding& finding : findings) {
    const auto steps = static_cast<Ns>(finding.steps);
    const Saving& saving = finding.saving;
    if (steps > 0 && !finding.step_saving)
      finding.step_saving = {saving.low / steps, saving.expected / steps, saving.high / steps};
  }
}

// The report on one process.
void fields(auto& field, Report& report) {
  ProcessSummary process = report.processes.empty() ? ProcessSummary() : report.processes.front();
  fields(field, process);
  if (report.processes.empty()) report.processes.push_back(process);
  report.wall = process.lifetime.end - process.lifetime.start;
  report.saving = process.saving;
  field("totals", report.totals);
  field("costs", report.costs);
  field("findings", report.findings);
  field("not_worth_fixing", report.not_worth_fixing);
  ByWord<Source, Visibility> sources{report.sources, Visibility::could_not_see};
  field("sources", sources);
  field("not_seen", report.not_seen);
  field.added_later("failed_calls", report.failed_calls);
  field.added_later("time", report.time);
  field.added_later("meetings", report.meetings);
  fill_in_step_savings(report.findings);
  fill_in_step_savings(report.not_worth_fixing);
}

void fields(auto& field, Summary& summary) {
  field("written_by", summary.written_by);
  field("capture", summary.capture);
  field("fingerprint", summary.fingerprint);
  field.added_later("batch", summary.batch);
  field("processes", summary.processes);
}

}  // namespace memtoll
