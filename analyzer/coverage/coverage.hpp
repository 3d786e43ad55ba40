// Says of each source of data whether it was seen, and if not, why not.
#pragma once
#include <array>
#include <vector>

#include "analyzer/report/report.hpp"

namespace memtoll {

struct Coverage {
  std::array<Sight, kCountOf<Source>> sources{};
  std::vector<NotSeen> not_seen;  // Empty sources, losses and an unclean end, the gravest first.
};

// The `what` of an entry for a process of which nothing was recorded.
inline constexpr std::string_view kEverything = "everything";

std::vector<Source> all_sources();

Coverage assess_coverage(const Trace& trace, const Totals& totals);

// Graver entries have higher numbers.
int gravity(const NotSeen& entry);

}  // namespace memtoll
