// Splits a run into the units that `memtoll diff` pairs up: one rule at one call site.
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
  const Finding* figures = nullptr;  // Its count, bytes and times. Null for a site that a finding only names.
  const Finding* finding = nullptr;  // The reported finding that it is part of. Null if it is too small to report.
  bool is_main_site = false;         // This is that finding's main site.

  const Finding& source() const { return figures != nullptr ? *figures : *finding; }  // It gives the phase.
  std::string direction() const { return figures == nullptr ? "" : detail_of(*figures, "direction"); }
  std::string api() const { return figures == nullptr ? "" : detail_of(*figures, "api"); }
  std::uint64_t count() const { return figures == nullptr ? 0 : figures->count; }
  std::optional<std::uint64_t> size() const;
  // False for a pooled finding, whose mean size is not that of its main site, and for migrations, whose size the driver
  // chooses.
  bool has_own_size() const { return !api().empty() && (figures != finding || finding->other_sites.empty()); }
};

// With `own_figures`, a pooled finding's main site gets only its own count and bytes, if the events give them.
std::vector<RuleMatch> rule_matches_of(const Run& run, bool own_figures);

// Aligns the lines of two runs: by their calls if both have events, and otherwise by their rule matches.
Lines align_lines(const Run& before, const Run& after);

// Whether a site has neither a line nor a binary, and so stands for all calls of a CUDA function or an operator.
bool has_no_location(const Site& site);

}  // namespace memtoll::diff
