// The budgets, baseline and suppressions that `memtoll check` applies to a run.
#pragma once
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/findings/report.hpp"

namespace memtoll::check {

enum class Budget : std::uint8_t {
  blocked_time,
  pageable_bytes,
  um_faults,
  host_faults,
  saving,
  waits,
  step_time,
  step_blocked_time,
  step_pageable_bytes,
  step_copies,
  step_waits,
  step_saving,
  new_findings,
};
// Each word is both a command-line flag and a key of the config file.
constexpr auto words_of(Budget /*tag*/) {
  return std::array{"max-blocked-time",
                    "max-pageable-bytes",
                    "max-um-faults",
                    "max-host-faults",
                    "max-saving",
                    "max-waits",
                    "max-step-time",
                    "max-step-blocked-time",
                    "max-step-pageable-bytes",
                    "max-step-copies",
                    "max-step-waits",
                    "max-step-saving",
                    "baseline"};
}

inline constexpr Budget kBudgetsWithLimits[] = {Budget::blocked_time,
                                                Budget::pageable_bytes,
                                                Budget::um_faults,
                                                Budget::host_faults,
                                                Budget::saving,
                                                Budget::waits,
                                                Budget::step_time,
                                                Budget::step_blocked_time,
                                                Budget::step_pageable_bytes,
                                                Budget::step_copies,
                                                Budget::step_waits,
                                                Budget::step_saving};

// Whether it limits the mean step of the loop.
constexpr bool is_per_step(Budget budget) { return budget >= Budget::step_time && budget <= Budget::step_saving; }

constexpr bool counts_waits(Budget budget) { return budget == Budget::waits || budget == Budget::step_waits; }

enum class Unit : std::uint8_t { ns, bytes, count };
constexpr auto words_of(Unit /*tag*/) { return std::array{"ns", "bytes", "count"}; }

Unit unit_of(Budget budget);
std::string_view summary_of(Budget budget);  // A phrase for what the budget measures.
std::string format_amount(Budget budget, std::uint64_t amount);

struct Limit {
  std::uint64_t amount = 0;
  std::optional<double> share;  // A fraction of the run's CUDA activity or of its step, in place of `amount`.
};

// `name` is how an error names the setting. Throws UserError.
Limit parse_limit(Budget budget, std::string_view text, std::string_view name);

// `rule`, `file` and `function` are shell patterns. An empty one matches anything.
struct Suppression {
  std::string rule;
  std::string file;
  std::string function;
  std::string reason;

  bool covers(std::string_view rule_id) const;
  bool covers(const Site& site) const;
  std::string describe() const;
  void validate(std::string_view name) const;  // Throws UserError.
};

// From "RULE:FILE:FUNCTION=REASON".
Suppression parse_suppression(std::string_view text);

struct Policy {
  std::map<Budget, Limit> limits;
  std::string baseline;
  std::vector<Suppression> suppressions;
};

// Reads a config file. A baseline's path in it is relative to the file's folder. Throws UserError.
Policy read_policy(const std::string& path);

}  // namespace memtoll::check
