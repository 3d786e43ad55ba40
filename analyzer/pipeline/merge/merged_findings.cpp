#include "analyzer/pipeline/merge/merged_findings.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/model/sites/locate.hpp"
#include "reports/rule.hpp"

namespace memtoll {
namespace {

std::string cause_of(const Finding& finding) {
  std::string cause = finding.rule + '\n' + site_key(finding.site) + '\n';
  if (traits_of_rule(finding.rule).both_directions) return cause;
  const auto direction = finding.details.find("direction");
  if (direction == finding.details.end()) return cause;
  const auto* text = std::get_if<std::string>(&direction->second);
  return text == nullptr ? cause : cause + *text;
}

bool is_staged_by_mpi(const Finding& finding) {
  return traits_of_rule(finding.rule).links_ranks && finding.site.via.starts_with("MPI_");
}

std::string whose_words(const JobProcess& member) {
  if (member.ranked()) return "In rank " + std::to_string(member.rank) + ": ";
  return member.pid == kNone ? "In one process: " : "In process " + std::to_string(member.pid) + ": ";
}

struct Value {
  std::uint32_t subject = 0;
  Ns time = 0;
  std::int64_t rank = kNone;
  std::int64_t pid = kNone;
};

struct Rising {
  auto operator()(const Value& value) const { return std::tuple(value.subject, value.time, value.rank, value.pid); }
};

}  // namespace

void MergedFindings::add(Report& one, const JobProcess& member) {
  parts_.push({.member = member, .saving = one.saving});
  std::vector<std::pair<Finding*, Standing>> all;
  all.reserve(one.findings.size() + one.not_worth_fixing.size());
  for (Finding& finding : one.findings)
    all.emplace_back(&finding, finding.suspected ? Standing::suspected : Standing::proven);
  for (Finding& finding : one.not_worth_fixing) all.emplace_back(&finding, Standing::not_worth_fixing);
  // One line can run several operations that have a finding each. They must pair up in every process.
  std::ranges::stable_sort(all, {}, [](const auto& entry) { return std::string_view(entry.first->site.via); });
  std::map<std::string, int> seen;
  for (const auto& [finding, standing] : all) {
    const std::string cause = cause_of(*finding);
    merge(cause + '\n' + std::to_string(seen[cause]++), std::move(*finding), standing, member);
  }
}

void MergedFindings::merge(const std::string& cause, Finding finding, Standing standing, const JobProcess& member) {
  const auto [entry, added] = by_cause_.try_emplace(cause);
  Merged& merged = entry->second;
  if (added) {
    merged.subject = by_subject_.size();
    by_subject_.push_back(&merged);
  }
  parts_.push({merged.subject, standing, member, finding.blocked, finding.saving});

  const auto claim = [](Standing rung, const Finding& words, Ns held, const JobProcess& by) {
    return std::tuple(rung, words.saving.expected, held, ~by.rank, ~by.pid, ~by.lifetime.start,
                      std::tie(words.what, words.why, words.fix, words.basis, words.range));
  };
  const Ns held = finding.blocked + finding.waited;
  if (added || claim(standing, finding, held, member) >
                   claim(merged.standing, merged.finding, merged.worded_held, merged.worded_by)) {
    std::swap(merged.finding, finding);
    merged.standing = standing;
    merged.worded_by = member;
    merged.worded_held = held;
  }
  if (added) return;
  merged.finding.count += finding.count;
  merged.finding.bytes += finding.bytes;
  merged.finding.processes += finding.processes;
  accumulate(merged.finding.blocked, finding.blocked);
  accumulate(merged.finding.waited, finding.waited);
}

// Returns the saving of all findings together.
Saving MergedFindings::price(const Ranks& ranks, const Clocks& clocks) {
  WallSavings wall;
  parts_.for_each([&](const Part& part) {
    if (part.subject != 0 && part.standing != by_subject_[part.subject]->standing) return;
    const JobProcess& member = part.member;
    const Interval active = clocks.shared(member.clock, member.active);
    // Ranks are side by side even if they used the GPU at different moments.
    wall.add({part.subject, member.ranked() ? clocks.shared(member.clock, member.lifetime) : active, active.end,
              ranks.own_end(member), part.saving});
  });
  const std::vector<Saving> savings = wall.finish(by_subject_.size());
  for (auto& [cause, merged] : by_cause_) merged.finding.saving = savings[merged.subject];
  // A rank that receives waits in MPI, unseen, for the one that sends. So if all ranks take part in staging, none of
  // them outlasts the one that is relieved of most.
  std::uint64_t stagers = 0;
  std::int64_t last = kNone;  // The parts of one process lie together.
  parts_.for_each([&](const Part& part) {
    if (part.subject == 0 || !part.member.ranked() || part.member.rank == last) return;
    if (!is_staged_by_mpi(by_subject_[part.subject]->finding)) return;
    last = part.member.rank;
    ++stagers;
  });
  Saving all = savings.front();
  if (!ranks.compared() || stagers < ranks.count()) return all;
  for (const auto& [cause, merged] : by_cause_) {
    if (merged.standing != Standing::proven || !is_staged_by_mpi(merged.finding)) continue;
    all.expected = std::max(all.expected, merged.finding.saving.expected);
  }
  return all;
}

void MergedFindings::spread(Spread FindingSpread::*which, Ns (*time_of)(const Part&), const Report& report) {
  Sorter<Value, Rising> values(kItemsInMemory);
  parts_.for_each([&](const Part& part) {
    if (part.subject != 0) values.push({part.subject, time_of(part), part.member.rank, part.member.pid});
  });
  values.seal();
  for (decltype(values)::Cursor next(values); !next.done();) {
    Merged& merged = *by_subject_[next.peek().subject];
    const std::uint64_t count = merged.finding.processes;
    Spread& spread = (*merged.finding.spread).*which;
    Ns stragglers = 0;
    for (std::uint64_t at = 0; at < count; ++at, next.advance()) {
      const Value& value = next.peek();
      spread.most = {value.time, JobProcess{.rank = value.rank, .pid = value.pid}.who()};
      if (at == 0) spread.least = spread.most;
      if (at == (count - 1) / 2) spread.median = spread.most;
      if (report.straggler && report.straggler->who.rank == value.rank) stragglers = value.time;
    }
    const Ns typical = 2 * merged.finding.spread->ranks > report.ranks ? spread.median.time : 0;
    merged.stragglers_part = std::max(merged.stragglers_part, stragglers - typical);
  }
}

void MergedFindings::list_ranks(const Report& report) {
  Sorter<Value, Rising> values(kItemsInMemory);
  parts_.for_each([&](const Part& part) {
    if (part.subject != 0 && part.member.ranked()) values.push({.subject = part.subject, .rank = part.member.rank});
  });
  values.seal();
  std::vector<RankList> lists(by_subject_.size());
  values.for_each([&](const Value& value) { lists[value.subject].add(value.rank, value.rank); });
  for (auto& [cause, merged] : by_cause_) {
    merged.finding.spread = {.of_processes = report.processes.size(),
                             .ranks = lists[merged.subject].count(),
                             .of_ranks = report.ranks,
                             .rank_list = lists[merged.subject].text()};
  }
}

void MergedFindings::finish(Report& report, const Ranks& ranks, const Clocks& clocks) {
  report.saving = price(ranks, clocks);
  if (report.processes.size() > 1) {
    list_ranks(report);
    spread(
        &FindingSpread::blocked, [](const Part& part) { return part.blocked; }, report);
    spread(
        &FindingSpread::saving, [](const Part& part) { return part.saving.expected; }, report);
  }

  std::vector<Merged*> ranked;
  ranked.reserve(by_cause_.size());
  for (auto& [cause, merged] : by_cause_) ranked.push_back(&merged);
  std::ranges::stable_sort(ranked, std::greater(), [](const Merged* merged) {
    const Finding& finding = merged->finding;
    return std::tuple(!finding.suspected, finding.saving.expected, finding.blocked + finding.waited);
  });
  Ns explained = report.straggler ? report.straggler->delay / 4 : 0;  // Less is no explanation.
  for (Merged* merged : ranked) {
    const bool worth_fixing = merged->standing != Standing::not_worth_fixing;
    const bool may_explain = merged->standing == Standing::proven ||
                             (worth_fixing && report.straggler && !report.straggler->finding);  // Those come last.
    if (may_explain && report.straggler && merged->stragglers_part > explained) {
      explained = merged->stragglers_part;
      report.straggler->finding = report.findings.size();
    }
    if (merged->finding.processes > 1) merged->finding.what.insert(0, whose_words(merged->worded_by));
    (worth_fixing ? report.findings : report.not_worth_fixing).push_back(std::move(merged->finding));
  }
}

}  // namespace memtoll
