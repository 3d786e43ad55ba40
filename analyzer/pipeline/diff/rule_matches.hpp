// A run taken apart into what can be matched: one rule at one site.
#pragma once
#include <optional>
#include <string>
#include <vector>

#include "analyzer/pipeline/diff/lines.hpp"
#include "analyzer/pipeline/diff/run.hpp"

namespace memtoll::diff {

struct RuleMatch {
  const Site* site = nullptr;
  std::string rule;
  const Finding* figures = nullptr;  // Null for a place that a finding only names.
  const Finding* finding = nullptr;  // The reported one that it is part of. Null if it is too slight for that.
  bool leads = false;                // It is that finding's own site.

  std::string direction() const { return figures == nullptr ? "" : detail_of(*figures, "direction"); }
  std::string api() const { return figures == nullptr ? "" : detail_of(*figures, "api"); }
  std::uint64_t count() const { return figures == nullptr ? 0 : figures->count; }
  std::optional<std::uint64_t> size() const;
  // The mean size of a pool is not that of its first site, and that of migrations is the driver's choice.
  bool has_own_size() const { return !api().empty() && (figures != finding || finding->other_sites.empty()); }
};

// With `own_figures`, a finding's first site has only its own count and bytes, where the events tell them.
std::vector<RuleMatch> rule_matches_of(const Run& run, bool own_figures);

// Lines up two runs by their calls where both have events, and else by their spots.
Lines line_up(const Run& before, const Run& after);

// It has neither a line nor a binary, so it stands for all calls of a CUDA function or an operator.
bool is_nameless(const Site& site);

}  // namespace memtoll::diff
