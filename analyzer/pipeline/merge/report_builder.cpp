#include "analyzer/pipeline/merge/report_builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "analyzer/base/text.hpp"
#include "analyzer/findings/not_seen.hpp"
#include "analyzer/pipeline/analyze/analyze.hpp"
#include "memtoll/facts.hpp"

namespace memtoll {
namespace {

void add_to(CopyTotal& total, const CopyTotal& more) {
  total.copies += more.copies;
  total.bytes += more.bytes;
}

void add_to(Totals& totals, const Totals& more) {
  add_to(totals.all, more.all);
  for (std::size_t at = 0; at < totals.by_direction.size(); ++at)
    add_to(totals.by_direction[at], more.by_direction[at]);
  for (const auto& [kinds, total] : more.by_memory_kind) add_to(totals.by_memory_kind[kinds], total);
  totals.pageable_copies += more.pageable_copies;
  totals.kernels += more.kernels;
  totals.memsets += more.memsets;
  totals.calls += more.calls;
  for (const auto member : {&UmTotals::htod_bytes, &UmTotals::dtoh_bytes, &UmTotals::htod_migrations,
                            &UmTotals::dtoh_migrations, &UmTotals::gpu_faults, &UmTotals::cpu_faults}) {
    if (more.um.*member) totals.um.*member = (totals.um.*member).value_or(0) + *(more.um.*member);
  }
  for (const auto& [cause, bytes] : more.um.bytes_by_cause) totals.um.bytes_by_cause[cause] += bytes;
}

// Savings must fit in the run, also when the findings of processes that ran side by side are added up.
void cap_savings(Report& report) {
  for (const auto bound : {&Saving::low, &Saving::expected, &Saving::high}) {
    report.saving.*bound = std::min(report.saving.*bound, report.wall);
    Ns left = report.wall;
    for (Finding& finding : report.findings) {
      if (finding.suspected) continue;
      finding.saving.*bound = std::min(finding.saving.*bound, left);
      left -= finding.saving.*bound;
    }
  }
  for (Finding& finding : report.findings) {
    finding.saving.low = std::min(finding.saving.low, finding.saving.expected);
    finding.saving.high = std::max(finding.saving.high, finding.saving.expected);
  }
}

NotSeen without_capture(const RankList& missing, std::int64_t size) {
  return {
      .what = fmt::format("{} {} of {}", missing.count() == 1 ? "rank" : "ranks", missing.text(), format_count(size)),
      .code = std::string(gap_code::ranks_missing),
      .reason = fmt::format("No capture or summary of {} was read.", counted(missing.count(), "rank")),
      .next_step =
          "That is right for a rank that never used CUDA. Otherwise give every node's folder, and record with "
          "`memtoll run` after mpirun or srun, not before it."};
}

std::string host_of(const ProcessId& who, const ProcessList& processes) {
  for (const ProcessSummary& process : processes) {
    if (process.facts.number(fact::rank) == who.rank) return process.facts.text(fact::host);
  }
  return {};
}

}  // namespace

void ReportBuilder::add(Trace& trace) { add(analyze(trace)); }

void ReportBuilder::add(Report one) {
  coverage_.add({one.sources, std::move(one.not_seen)});
  add_to(report_.totals, one.totals);
  report_.costs += one.costs;
  for (FailedCalls& calls : one.failed_calls) merge_into(report_.failed_calls, std::move(calls));
  const ProcessSummary process = one.processes.front();
  report_.processes.push_back(process);
  const std::int64_t size = process.facts.number(fact::ranks).value_or(0);
  job_size_ = std::max(job_size_, size);
  // People profile a few ranks on purpose, but `memtoll run` records all.
  if (process.format == Format::memtoll) recorded_job_size_ = std::max(recorded_job_size_, size);
  const JobProcess job_process = clocks_.add_process(process);
  processes_.push(job_process);
  findings_.add(one, job_process);

  const Ns gpu_work = one.time.parts[TimePart::kernels] + one.time.parts[TimePart::copies];
  const TimeRank rank(one.time.loop ? one.time.loop->duration : 0, gpu_work, ~job_process.rank, ~job_process.pid,
                      ~job_process.lifetime.start);
  if (time_rank_ && *time_rank_ >= rank) return;
  time_rank_ = rank;
  report_.time = std::move(one.time);
  report_.time_of = job_process.who();
  own_saving_ = one.saving.expected;
}

Report ReportBuilder::finish() {
  report_.processes.sort();
  const Ranks ranks(processes_, clocks_);
  report_.ranks = ranks.count();
  report_.hosts = clocks_.hosts();
  report_.ranks_compared = ranks.compared();
  report_.straggler = ranks.straggler();
  if (report_.straggler) report_.straggler->host = host_of(report_.straggler->who, report_.processes);
  report_.wall = covered_time(processes_, clocks_, &JobProcess::lifetime);
  findings_.finish(report_, ranks, clocks_, own_saving_, job_size_);

  Coverage coverage = coverage_.finish();
  report_.sources = coverage.sources;
  report_.not_seen = std::move(coverage.not_seen);
  if (const RankList missing = ranks.missing(recorded_job_size_); ranks.count() > 0 && missing.count() > 0)
    report_.not_seen.insert(report_.not_seen.begin(), without_capture(missing, job_size_));
  if (!unreadable_.empty()) report_.not_seen.insert(report_.not_seen.begin(), unreadable_captures(unreadable_));

  cap_savings(report_);
  Ns listed = 0;
  for (const Finding& finding : report_.findings) listed += finding.suspected ? 0 : finding.saving.expected;
  if (listed - listed / 10 > report_.saving.expected) {
    note("Each finding shows what its own processes save. The total is less, since others ran beside them.");
  }
  return std::move(report_);
}

}  // namespace memtoll
