// Says of each source of data whether it was seen, and if not, why not.
#pragma once
#include <array>
#include <vector>

#include "analyzer/findings/report.hpp"
#include "analyzer/trace/trace.hpp"

namespace memtoll {

struct Coverage {
  std::array<Visibility, kCountOf<Source>> sources{};
  std::vector<NotSeen> not_seen;  // Empty sources, losses and an unclean end, the most severe first.
};

// The `what` of the entry for a process in which nothing was recorded.
inline constexpr std::string_view kEverything = "everything";

std::vector<Source> all_sources();

// `own` holds the entries that the analysis of the process has made already.
Coverage assess_coverage(const Trace& trace, const Totals& totals, const std::vector<FailedCalls>& failed_calls,
                         std::vector<NotSeen> own);

// The entry for the files that were meant as captures. Each sentence names one, and why it cannot be read.
NotSeen unreadable_captures(const std::vector<std::string>& sentences);

// True if there is no copy, kernel or unified-memory event, and no sign that any were missed.
bool shows_no_gpu_work(const Report& report);

// A more severe entry has a higher number.
int severity(const NotSeen& entry);

}  // namespace memtoll
