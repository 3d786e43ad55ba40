#include "analyzer/pipeline/merge/merged_findings.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/model/sites/locate.hpp"
#include "analyzer/pipeline/analyze/meetings.hpp"
#include "reports/rule.hpp"

namespace memtoll {
namespace {

std::string merge_key_of(const Finding& finding) {
  // The phase is no part of the key, because the longest loop can be another one in each process.
  std::string key = finding.rule + '\n' + site_key(finding.site) + (finding.once && finding.phase ? "\nonce\n" : "\n");
  if (traits_of_rule(finding.rule).both_directions) return key;
  const auto direction = finding.details.find("direction");
  if (direction == finding.details.end()) return key;
  const auto* text = std::get_if<std::string>(&direction->second);
  return text == nullptr ? key : key + *text;
}

struct SpreadValue {
  std::uint32_t finding_id = 0;
  Ns time = 0;
  std::int64_t rank = kNone;
  std::int64_t pid = kNone;
};

struct ByFindingThenTime {
  auto operator()(const SpreadValue& value) const {
    return std::tuple(value.finding_id, value.time, value.rank, value.pid);
  }
};

}  // namespace

void MergedFindings::add(Report& one, const JobProcess& process) {
  parts_.push({.process = process, .saving = one.saving});
  struct Own {
    Finding* finding;
    Level level;
    std::size_t index;
  };
  std::vector<Own> all;
  all.reserve(one.findings.size() + one.not_worth_fixing.size());
  for (Finding& finding : one.findings)
    all.push_back({&finding, finding.suspected ? Level::suspected : Level::proven, all.size()});
  for (Finding& finding : one.not_worth_fixing) all.push_back({&finding, Level::not_worth_fixing, all.size()});
  // One line can have a finding for each phase and operation. Sort them, so that they pair up across processes.
  std::ranges::stable_sort(all, {}, [](const Own& own) {
    return std::pair(own.finding->phase != Phase::loop, std::string_view(own.finding->site.via));
  });
  std::map<std::string, int> seen;
  std::vector<FindingShare> shares;
  for (const auto& [finding, level, index] : all) {
    const std::string key = merge_key_of(*finding);
    shares.push_back({.index = index,
                      .suspected = finding->suspected,
                      .in_loop = finding->phase == Phase::loop,
                      .gross = gross_saving(*finding),
                      .net = finding->saving});
    shares.back().finding_id = merge(key + '\n' + std::to_string(seen[key]++), std::move(*finding), level, process);
  }
  if (process.collective > 0) collectives_.add(process, one.meetings, shares);
}

std::uint32_t MergedFindings::merge(const std::string& key, Finding finding, Level level, const JobProcess& process) {
  const auto [entry, added] = by_key_.try_emplace(key);
  Merged& merged = entry->second;
  if (added) {
    merged.finding_id = by_finding_id_.size();
    by_finding_id_.push_back(&merged);
  }
  merged.in_nccl = merged.in_nccl || process.collective > 0;
  parts_.push({merged.finding_id, level, process, finding.blocked, finding.held(), finding.saving});

  const auto precedence = [](Level own_level, const Finding& words, Ns held, const JobProcess& by) {
    return std::tuple(own_level, words.weight(), held, ~by.rank, ~by.pid, ~by.lifetime.start,
                      std::tie(words.what, words.why, words.fix, words.basis, words.range));
  };
  const Ns held = finding.held();
  if (added || precedence(level, finding, held, process) >
                   precedence(merged.level, merged.finding, merged.text_from_time, merged.text_from)) {
    std::swap(merged.finding, finding);
    merged.level = level;
    merged.text_from = process;
    merged.text_from_time = held;
  }
  if (added) return merged.finding_id;
  merged.finding.count += finding.count;
  merged.finding.bytes += finding.bytes;
  merged.finding.processes += finding.processes;
  accumulate(merged.finding.blocked, finding.blocked);
  accumulate(merged.finding.waited, finding.waited);
  return merged.finding_id;
}

void MergedFindings::spread(Spread FindingSpread::*which, Ns (*time_of)(const Part&), const Report& report) {
  Sorter<SpreadValue, ByFindingThenTime> values(kItemsInMemory);
  parts_.for_each([&](const Part& part) {
    if (part.finding_id != 0) values.push({part.finding_id, time_of(part), part.process.rank, part.process.pid});
  });
  values.seal();
  for (decltype(values)::Cursor next(values); !next.done();) {
    Merged& merged = *by_finding_id_[next.peek().finding_id];
    const std::uint64_t count = merged.finding.processes;
    Spread& spread = (*merged.finding.spread).*which;
    Ns stragglers = 0;
    for (std::uint64_t at = 0; at < count; ++at, next.advance()) {
      const SpreadValue& value = next.peek();
      spread.most = {value.time, JobProcess{.rank = value.rank, .pid = value.pid}.who()};
      if (at == 0) spread.least = spread.most;
      if (at == (count - 1) / 2) spread.median = spread.most;
      if (report.straggler && report.straggler->who.rank == value.rank) stragglers = value.time;
    }
    const Ns typical = 2 * merged.finding.spread->ranks > report.ranks ? spread.median.time : 0;
    if (which != &FindingSpread::held) merged.stragglers_part = std::max(merged.stragglers_part, stragglers - typical);
  }
}

void MergedFindings::list_ranks(const Report& report) {
  Sorter<SpreadValue, ByFindingThenTime> values(kItemsInMemory);
  parts_.for_each([&](const Part& part) {
    if (part.finding_id != 0 && part.process.ranked())
      values.push({.finding_id = part.finding_id, .rank = part.process.rank});
  });
  values.seal();
  std::vector<RankList> lists(by_finding_id_.size());
  values.for_each([&](const SpreadValue& value) { lists[value.finding_id].add(value.rank, value.rank); });
  for (auto& [key, merged] : by_key_) {
    merged.finding.spread = {.of_processes = report.processes.size(),
                             .ranks = lists[merged.finding_id].count(),
                             .of_ranks = report.ranks,
                             .rank_list = lists[merged.finding_id].text()};
  }
}

void MergedFindings::finish(Report& report, const Ranks& ranks, const Clocks& clocks, Ns own_saving,
                            std::int64_t job_size) {
  price_job(report, ranks, clocks, own_saving, job_size);
  if (report.processes.size() > 1) {
    list_ranks(report);
    spread(
        &FindingSpread::blocked, [](const Part& part) { return part.blocked; }, report);
    spread(
        &FindingSpread::held, [](const Part& part) { return part.held; }, report);
    spread(
        &FindingSpread::saving, [](const Part& part) { return part.saving.expected; }, report);
  }

  std::vector<Merged*> ranked;
  ranked.reserve(by_key_.size());
  for (auto& [key, merged] : by_key_) ranked.push_back(&merged);
  std::ranges::stable_sort(ranked, std::greater(), [](const Merged* merged) {
    const Finding& finding = merged->finding;
    return std::tuple(!finding.suspected, finding.weight(), finding.held());
  });
  // A finding must explain over a quarter of the delay.
  Ns explained = report.straggler ? report.straggler->delay / 4 : 0;
  for (Merged* merged : ranked) {
    const bool worth_fixing = merged->level != Level::not_worth_fixing;
    const bool may_explain = merged->level == Level::proven ||
                             // Suspected findings come last.
                             (worth_fixing && report.straggler && !report.straggler->finding);
    if (may_explain && report.straggler && merged->stragglers_part > explained) {
      explained = merged->stragglers_part;
      report.straggler->finding = report.findings.size();
    }
    if (merged->finding.processes > 1) merged->finding.what.insert(0, "In " + name_of(merged->text_from.who()) + ": ");
    (worth_fixing ? report.findings : report.not_worth_fixing).push_back(std::move(merged->finding));
  }
}

}  // namespace memtoll
