// Divides what a job gains among its findings, once its collectives are matched.
#pragma once
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "analyzer/pipeline/merge/collectives.hpp"

namespace memtoll {

struct JobSaving {
  Saving gross;  // Before one-off costs.
  Saving net;
  Ns own = 0;                 // The most that one rank would gain by it if it ran alone, like `gross`.
  bool wins_nothing = false;  // Other ranks set the pace, even once all other findings are fixed.
  bool needs_others = false;  // Most of it comes only with the fixes of other findings.
  ProcessId pace;
};

// The ids of the merged findings, in an order that does not depend on that of the processes.
struct FindingIds {
  std::vector<std::uint32_t> proven;
  std::vector<std::uint32_t> suspected;
};

// Returns the savings by finding id, with the total under 0. A finding that gains nothing in any rank has no entry, and
// nor have the smallest of very many.
std::map<std::uint32_t, JobSaving> job_savings(const Collectives& collectives, const FindingIds& ids);

}  // namespace memtoll
