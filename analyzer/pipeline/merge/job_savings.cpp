#include "analyzer/pipeline/merge/job_savings.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "analyzer/base/arithmetic.hpp"

namespace memtoll {
namespace {

// Each finding costs a few passes over all ranks' meetings.
constexpr std::size_t kMostPricedForTheJob = 32;
// A fix wins nothing if the job gains less than this share of what its rank would gain alone, and less than
// this share of the run.
constexpr double kNextToNothing = 0.05;
constexpr double kNoiseOfTheRun = 0.01;
// Two runs differ, so a saving that another rank's pace limits still gets a range.
constexpr double kNarrowestRange = 0.1;

using IdSet = std::set<std::uint32_t>;

IdSet plus(IdSet ids, std::uint32_t id) {
  ids.insert(id);
  return ids;
}

Saving beyond(const Saving& all, const Saving& part) {
  const Ns expected = std::max<Ns>(0, all.expected - part.expected);
  return {std::clamp<Ns>(all.low - part.low, 0, expected), expected, std::max(all.high - part.high, expected)};
}

class JobPricer {
 public:
  JobPricer(const Collectives& collectives, const FindingIds& ids)
      : collectives_(collectives), guesses_(ids.suspected.begin(), ids.suspected.end()) {
    collectives.for_each_share([&](const FindingShare& part) {
      Saving& most = own_[part.finding_id];
      most = {0, std::max(most.expected, part.gross.expected), std::max(most.high, part.gross.high)};
    });
    proven_ = largest(ids.proven);
    suspected_ = largest(ids.suspected);
    for (const std::uint32_t id : ids.proven) {
      if (std::ranges::count(proven_, id) == 0) unpriced_.insert(id);
    }
  }

  std::map<std::uint32_t, JobSaving> price() {
    std::ranges::stable_sort(proven_, std::greater(), [&](std::uint32_t id) { return added({}, {id}).expected; });
    const IdSet needed = needed_findings();
    price_in_turn(needed);
    for (const std::uint32_t id : proven_) {
      if (!needed.contains(id)) set(id, added(needed, {id}), gain({id}).cost, plus(needed, id)).wins_nothing = true;
    }
    for (const std::uint32_t id : suspected_) {
      const Saving gross = added(needed, {id});
      set(id, gross, gain({id}).cost, plus(needed, id)).wins_nothing = is_nothing(gross, id);
    }
    savings_[0] = with_range(gain(needed).gross, gain(needed).cost);
    return std::move(savings_);
  }

 private:
  std::vector<std::uint32_t> largest(std::vector<std::uint32_t> ids) {
    std::erase_if(ids, [&](std::uint32_t id) { return own_[id].high == 0; });
    std::ranges::stable_sort(ids, std::greater(), [&](std::uint32_t id) { return own_[id].expected; });
    ids.resize(std::min(ids.size(), kMostPricedForTheJob));
    return ids;
  }

  const JobGain& gain(const IdSet& ids) {
    const auto [known, is_new] = gains_.try_emplace(ids);
    if (is_new) {
      known->second = collectives_.gain([&](const FindingShare& part) {
        if (part.suspected && !guesses_.contains(part.finding_id)) return false;
        return ids.contains(part.finding_id) || unpriced_.contains(part.finding_id);
      });
    }
    return known->second;
  }

  Saving added(const IdSet& made, IdSet more) {
    more.insert(made.begin(), made.end());
    return beyond(gain(more).gross, gain(made).gross);
  }

  bool is_nothing(const Saving& gross, std::uint32_t id) {
    const Saving& own = own_[id];
    return gross.high < kNextToNothing * own.high && gross.expected <= kNextToNothing * own.expected &&
           gross.expected <= kNoiseOfTheRun * collectives_.duration();
  }

  // Leaves out each finding without which the rest gain as much, starting with the one that gains least alone.
  IdSet needed_findings() {
    IdSet needed(proven_.begin(), proven_.end());
    for (std::size_t at = proven_.size(); at-- > 0;) {
      const std::uint32_t id = proven_[at];
      needed.erase(id);
      if (!is_nothing(added(needed, {id}), id)) needed.insert(id);
    }
    return needed;
  }

  // Each finding is priced on top of those before it. One that gains nothing yet shares what the next ones gain.
  void price_in_turn(const IdSet& needed) {
    IdSet made, pool;
    for (const std::uint32_t id : proven_) {
      if (!needed.contains(id)) continue;
      const bool joins = !pool.empty();
      pool.insert(id);
      const Saving gross = added(made, pool);
      if (is_nothing(gross, id) && made.size() + pool.size() < needed.size()) continue;
      made.insert(pool.begin(), pool.end());
      const double part = share(1, pool.size());
      for (const std::uint32_t each : pool) {
        set(each, gross.scaled(part), gain(pool).cost.scaled(part), made).needs_others =
            joins || gross.expected > 2 * added({}, {each}).expected;
      }
      pool.clear();
    }
  }

  static JobSaving with_range(Saving gross, const Saving& cost) {
    gross.low = std::min(gross.low, to_ns((1 - kNarrowestRange) * gross.expected));
    gross.high = std::max(gross.high, to_ns((1 + kNarrowestRange) * gross.expected));
    return {.gross = gross, .net = beyond(gross, cost)};
  }

  JobSaving& set(std::uint32_t id, const Saving& gross, const Saving& cost, const IdSet& fixed) {
    JobSaving& saving = savings_[id] = with_range(gross, cost);
    saving.own = own_[id].expected;
    saving.pace = gain(fixed).pace;
    return saving;
  }

  const Collectives& collectives_;
  IdSet guesses_;
  IdSet unpriced_;  // These count as fixed all along, so that the total holds them.
  std::map<std::uint32_t, Saving> own_;
  std::vector<std::uint32_t> proven_;
  std::vector<std::uint32_t> suspected_;
  std::map<IdSet, JobGain> gains_;
  std::map<std::uint32_t, JobSaving> savings_;
};

}  // namespace

std::map<std::uint32_t, JobSaving> job_savings(const Collectives& collectives, const FindingIds& ids) {
  return JobPricer(collectives, ids).price();
}

}  // namespace memtoll
