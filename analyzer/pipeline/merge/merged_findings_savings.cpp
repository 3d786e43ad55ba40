// The second half of MergedFindings: once all processes are in, it works out what each fix saves the whole run.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/pipeline/merge/merged_findings.hpp"
#include "reports/rule.hpp"

namespace memtoll {
namespace {

bool is_staged_by_mpi(const Finding& finding) {
  return traits_of_rule(finding.rule).links_ranks && finding.site.via.starts_with("MPI_");
}

void append_sentence(std::string& text, std::string_view sentence) {
  text.append(text.empty() ? "" : " ").append(sentence);
}

std::string matching_note(std::size_t matched, std::string_view mismatch) {
  if (mismatch.empty())
    return fmt::format("The savings allow for the ranks waiting for each other in {}.",
                       counted(matched, "NCCL collective"));
  return fmt::format(
      "NCCL's collectives could not be matched, because {}. So each saving is that of ranks that do not wait for each "
      "other, and its range also covers ranks that do.",
      mismatch);
}

std::string missing_ranks_note(std::uint64_t missing, std::int64_t job_size, bool has_savings) {
  return fmt::format(
      "This report lacks {} of the job's {} ranks, and a missing one may set the pace.{}", format_count(missing),
      format_count(job_size),
      has_savings ? " A fix then wins nothing unless it helps that rank too, so each range starts at 0." : "");
}

// A step's range follows that of the run.
void widen(Saving& run, Saving* step, Ns low, Ns high) {
  if (step != nullptr && (low < run.low || low == 0)) step->low = to_ns(step->low * share(low, run.low));
  if (step != nullptr && high > run.high && run.high > 0) step->high = to_ns(step->high * share(high, run.high));
  run = {std::min(run.low, low), run.expected, std::max(run.high, high)};
}

}  // namespace

FindingIds MergedFindings::ids() const {
  FindingIds ids;
  for (const auto& [key, merged] : by_key_) {
    if (merged.level == Level::proven) ids.proven.push_back(merged.finding_id);
    if (merged.level == Level::suspected) ids.suspected.push_back(merged.finding_id);
  }
  return ids;
}

// Returns the saving of all findings together. For the findings in `job`, the processes that meet in collectives count
// as one.
Saving MergedFindings::price(const Ranks& ranks, const Clocks& clocks, const JobSavings& job) {
  WallSavings wall;
  std::optional<ProcessSaving> together;
  parts_.for_each([&](const Part& part) {
    if (part.finding_id != 0 && part.level != by_finding_id_[part.finding_id]->level) return;
    const JobProcess& process = part.process;
    const Interval active = clocks.shared(process.clock, process.active);
    // Ranks count as concurrent even if they used the GPU at different moments.
    const Interval when = process.ranked() ? clocks.shared(process.clock, process.lifetime) : active;
    if (process.collective <= 0 || !job.contains(part.finding_id))
      return wall.add({part.finding_id, when, active.end, ranks.own_end(process), part.saving});
    const Ns end = together ? std::max(together->end, active.end) : active.end;
    together = {.when = together ? hull(together->when, when) : when, .end = end, .own_end = end};
  });
  for (const auto& [id, saving] : job) {
    if (together) wall.add({id, together->when, together->end, together->own_end, saving.net});
  }
  const std::vector<Saving> savings = wall.finish(by_finding_id_.size());
  for (auto& [key, merged] : by_key_) {
    Finding& finding = merged.finding;
    const Saving own = std::exchange(finding.saving, savings[merged.finding_id]);
    // A step of the job gains less than a step of one process if others keep it waiting.
    if (finding.step_saving && finding.saving.expected < own.expected) {
      const Saving less = finding.step_saving->scaled(share(finding.saving.expected, own.expected));
      finding.step_saving = {less.low, less.expected, finding.step_saving->high};
    }
  }
  // A receiving rank waits for the sender inside MPI, where memtoll cannot see it. So if every rank stages MPI data
  // through the host, the job saves as much as the rank that saves most.
  std::uint64_t staging_ranks = 0;
  std::int64_t last = kNone;  // The parts of one process are adjacent.
  parts_.for_each([&](const Part& part) {
    if (part.finding_id == 0 || !part.process.ranked() || part.process.rank == last) return;
    if (!is_staged_by_mpi(by_finding_id_[part.finding_id]->finding)) return;
    last = part.process.rank;
    ++staging_ranks;
  });
  Saving all = savings.front();
  if (!ranks.compared() || staging_ranks < ranks.count()) return all;
  for (const auto& [key, merged] : by_key_) {
    if (merged.level != Level::proven || !is_staged_by_mpi(merged.finding)) continue;
    all.expected = std::max(all.expected, merged.finding.saving.expected);
  }
  return all;
}

// Gives the findings their saving for a step of the job, and says how the other ranks changed it.
void MergedFindings::apply(const JobSavings& job, TimeUse& time) {
  for (const auto& [id, saving] : job) {
    if (id == 0) continue;
    Merged& merged = *by_finding_id_[id];
    Finding& finding = merged.finding;
    const Ns gain = saving.gross.expected;
    if (finding.step_saving)
      finding.step_saving = saving.gross.scaled(share(1, finding.steps)).at_most(finding.step_time);
    finding.needs_earlier = finding.needs_earlier || saving.needs_others;
    if (saving.wins_nothing && finding.saving.expected <= saving.net.expected) {
      merged.level = Level::not_worth_fixing;
      append_sentence(finding.why, fmt::format("A fix would only add to the wait in NCCL's next collective: then {} "
                                               "sets the pace.",
                                               name_of(saving.pace)));
    } else if (gain < saving.own - saving.own / 10 && !saving.needs_others) {
      append_sentence(finding.basis, fmt::format("The job gains less than one rank would alone: then {} sets the pace.",
                                                 name_of(saving.pace)));
    } else if (gain > saving.own + saving.own / 10) {
      append_sentence(finding.basis,
                      "The ranks hold each other up in turn, so the job gains more than one rank would alone.");
    }
  }
  if (!time.loop) return;
  Saving sum;
  for (const auto& [key, merged] : by_key_) {
    const Saving* each = merged.finding.main_step_saving();
    if (each != nullptr && merged.level == Level::proven && job.contains(merged.finding_id))
      sum += each->scaled(share(merged.finding.steps, time.loop->steps));
  }
  time.step_saving = sum.at_most(time.loop->mean_step());
}

// Lets each range cover what the job gains if its ranks wait for each other in ways that were not seen.
void MergedFindings::widen_ranges(Report& report, bool ranks_missing) {
  const auto cover = [&](Saving& run, Saving* step, Ns step_time, const Collectives::Chooser& chosen) {
    const auto [low, high] = collectives_.matched() > 0 ? std::pair(run.low, run.high) : collectives_.limits(chosen);
    widen(run, step, ranks_missing ? 0 : low, high);
    if (step != nullptr) step->high = std::max(step->expected, std::min(step->high, step_time));
  };
  for (auto& [key, merged] : by_key_) {
    Finding& finding = merged.finding;
    if (!merged.in_nccl) continue;
    cover(finding.saving, finding.step_saving ? &*finding.step_saving : nullptr, finding.step_time,
          [id = merged.finding_id](const FindingShare& part) { return part.finding_id == id; });
  }
  TimeUse& time = report.time;
  cover(report.saving, time.loop ? &time.step_saving : nullptr, time.loop ? time.loop->mean_step() : 0,
        [&](const FindingShare& part) {
          return !part.suspected && by_finding_id_[part.finding_id]->level == Level::proven;
        });
}

void MergedFindings::price_job(Report& report, const Ranks& ranks, const Clocks& clocks, Ns own_saving,
                               std::int64_t job_size) {
  const std::string mismatch = collectives_.processes() > 1 ? collectives_.match(clocks) : "";
  const FindingIds listed = ids();
  const JobSavings job = collectives_.matched() > 0 ? job_savings(collectives_, listed) : JobSavings();
  report.saving = price(ranks, clocks, job);
  if (Saving& each = report.time.step_saving; report.saving.expected < own_saving) {  // Others keep it waiting.
    const Saving less = each.scaled(share(report.saving.expected, own_saving));
    each = {less.low, less.expected, each.high};
  }
  if (!job.empty()) apply(job, report.time);
  const std::uint64_t missing = collectives_.processes() > 0 && ranks.count() > 0 ? ranks.missing(job_size).count() : 0;
  if (!mismatch.empty() || missing > 0) widen_ranges(report, missing > 0);

  const bool has_savings = !listed.proven.empty() || !listed.suspected.empty();
  if (has_savings && collectives_.processes() > 1)
    report.notes.push_back(matching_note(collectives_.matched(), mismatch));
  if (missing > 0) report.notes.push_back(missing_ranks_note(missing, job_size, has_savings));
}

}  // namespace memtoll
