#include <algorithm>

#include "analyzer/model/sites/locate.hpp"
#include "analyzer/pipeline/check/check.hpp"

namespace memtoll::check {
namespace {

constexpr std::size_t kContributorsKept = 3;

std::uint64_t amount_of(const diff::Calls& calls, Budget budget) {
  if (is_per_step(budget) && !calls.in_loop) return 0;
  if (budget == Budget::blocked_time || budget == Budget::step_blocked_time) return calls.blocked;
  if (budget == Budget::pageable_bytes || budget == Budget::step_pageable_bytes)
    return calls.host_memory == MemoryKind::pageable ? calls.bytes : 0;
  if (counts_waits(budget)) return calls.waits.count;
  if (budget == Budget::step_copies) return calls.is_copy ? calls.count : 0;
  return budget == Budget::host_faults ? calls.host_faults : 0;
}

// It rounds up, so that a budget of 0 catches a copy that only some steps make.
std::uint64_t per_step(std::uint64_t amount, std::uint64_t steps) {
  return amount / steps + (amount % steps == 0 ? 0 : 1);
}

bool covers(const Suppression& suppression, const diff::Calls& calls) {
  const auto is_named = [&](const std::string& rule) { return suppression.covers(rule); };
  const bool any_rule = calls.any_rule || suppression.rule.empty() || suppression.rule == "*";
  return (any_rule || std::ranges::any_of(calls.rules, is_named)) && suppression.covers(calls.site);
}

}  // namespace

void BudgetTotals::add(const std::vector<diff::Calls>& calls, const TimeUse& time) {
  const bool has_loop = time.loop && time.loop->steps > 0;
  if (has_loop) ++loops_;
  for (const auto& [budget, limit] : policy_.limits) {
    if (is_per_step(budget) && !has_loop) continue;
    const auto at = static_cast<std::size_t>(budget);
    const bool uses_worst_process = budget == Budget::blocked_time || is_per_step(budget);
    std::uint64_t all = 0, counted = 0;
    std::map<std::string, Contributor> own;
    std::map<std::string, Contributor>& contributors = uses_worst_process ? own : contributors_[at];
    for (const diff::Calls& site_calls : calls) {
      const std::uint64_t amount = amount_of(site_calls, budget);
      if (amount == 0) continue;
      all += amount;
      bool suppressed = false;
      for (const Suppression& suppression : policy_.suppressions) {
        if (!covers(suppression, site_calls)) continue;
        used_.insert(&suppression);
        suppressed = true;
      }
      if (suppressed) continue;
      counted += amount;
      Contributor& contributor =
          contributors.try_emplace(site_key(site_calls.site), Contributor{site_calls.site, site_calls.api})
              .first->second;
      contributor.amount += amount;
      if (counts_waits(budget)) {
        if (!contributor.held) contributor.held = 0;
        accumulate(*contributor.held, site_calls.waits.held);
      }
    }
    if (budget == Budget::step_time) {
      all = counted = std::max<Ns>(0, time.loop->mean_step());
    } else if (is_per_step(budget)) {
      all = per_step(all, time.loop->steps);
      counted = per_step(counted, time.loop->steps);
      for (auto& [key, contributor] : own) {
        contributor.amount = per_step(contributor.amount, time.loop->steps);
        if (contributor.held) *contributor.held /= static_cast<Ns>(time.loop->steps);
      }
    }
    if (uses_worst_process && counted > counted_[at]) contributors_[at] = std::move(own);
    all_[at] = uses_worst_process ? std::max(all_[at], all) : all_[at] + all;
    counted_[at] = uses_worst_process ? std::max(counted_[at], counted) : counted_[at] + counted;
  }
}

std::vector<Contributor> BudgetTotals::contributors(Budget budget) const {
  std::vector<Contributor> largest;
  for (const auto& [key, contributor] : contributors_[static_cast<std::size_t>(budget)]) largest.push_back(contributor);
  std::ranges::stable_sort(largest, std::greater(), &Contributor::amount);
  // The wait that broke a budget may well be the rarest, so all are named.
  if (!counts_waits(budget)) largest.resize(std::min(largest.size(), kContributorsKept));
  return largest;
}

}  // namespace memtoll::check
