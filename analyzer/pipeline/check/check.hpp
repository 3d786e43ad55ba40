// Checks a run against a policy's budgets and baseline, for `memtoll check`.
#pragma once
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analyzer/pipeline/check/policy.hpp"
#include "analyzer/pipeline/diff/gaps.hpp"

namespace memtoll::check {

// The numeric value is the exit status.
enum class Outcome : std::uint8_t { pass, fail, could_not_tell };
constexpr auto words_of(Outcome /*tag*/) { return std::array{"pass", "fail", "could_not_tell"}; }

struct Contributor {
  Site site;
  std::string api;
  std::uint64_t amount = 0;
  std::optional<Ns> held;  // For a budget on waits: how long they held the host.
};

struct BudgetResult {
  Budget budget = Budget::blocked_time;
  Outcome outcome = Outcome::could_not_tell;
  std::optional<std::uint64_t> amount;  // What was seen, less what is suppressed. Empty if nothing can be said.
  std::optional<std::uint64_t> limit;   // Empty for a share of a run that could not be read.
  std::optional<double> share;          // Set if the limit was given as a share of the CUDA activity or the step.
  std::uint64_t suppressed = 0;
  diff::Gaps gaps;
  std::vector<Contributor> contributors;  // Filled in only if the budget fails. The largest comes first.
};

enum class BaselineState : std::uint8_t { no_baseline, known, is_new, could_not_tell };
constexpr auto words_of(BaselineState /*tag*/) { return std::array{"no_baseline", "known", "new", "could_not_tell"}; }

struct FindingResult {
  const Finding* finding = nullptr;
  BaselineState baseline_state = BaselineState::no_baseline;
  const Finding* in_baseline = nullptr;
  const Suppression* suppression = nullptr;
  bool fails = false;  // This finding makes a budget fail.

  bool counts() const { return suppression == nullptr && !finding->suspected; }
};

// Holds pointers into the runs and the policy, which must outlive it.
struct Result {
  Outcome outcome = Outcome::could_not_tell;
  const Policy* policy = nullptr;
  const diff::Run* run = nullptr;  // Null if it could not be read.
  std::vector<BudgetResult> budgets;
  std::vector<FindingResult> findings;
  std::set<const Suppression*> used;
  std::vector<std::string> notes;
};

// Sums what the budgets count, process by process, with and without what is suppressed.
class BudgetTotals {
 public:
  explicit BudgetTotals(const Policy& policy) : policy_(policy) {}

  void add(const std::vector<diff::Calls>& calls, const TimeUse& time);

  // For blocked time and for one step, the amount of the worst process. Otherwise the sum over all processes.
  std::uint64_t counted(Budget budget) const { return counted_[static_cast<std::size_t>(budget)]; }
  std::uint64_t all(Budget budget) const { return all_[static_cast<std::size_t>(budget)]; }
  std::vector<Contributor> contributors(Budget budget) const;
  std::uint64_t loops() const { return loops_; }  // The number of processes that have one.
  const std::set<const Suppression*>& used() const { return used_; }

 private:
  using Sums = std::array<std::uint64_t, kCountOf<Budget>>;

  const Policy& policy_;
  Sums counted_{};
  Sums all_{};
  std::uint64_t loops_ = 0;
  std::array<std::map<std::string, Contributor>, kCountOf<Budget>> contributors_;
  std::set<const Suppression*> used_;
};

Result check_run(const Policy& policy, const diff::Run& run, const BudgetTotals& totals, const diff::Run* baseline);

// The result for input that could not be read: every budget is "could not tell".
Result unchecked(const Policy& policy, const std::string& error);

}  // namespace memtoll::check
