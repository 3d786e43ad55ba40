// Decides whether a run failed. A run that gave up early makes no slow copy, and must not be mistaken for a fast one.
#pragma once
#include <optional>
#include <vector>

#include "analyzer/findings/report.hpp"
#include "analyzer/trace/trace.hpp"

namespace memtoll::coverage {

// The CUDA calls that returned an error, by function and error code.
std::vector<FailedCalls> find_failed_calls(const Trace& trace);

// The entry for a run that crashed, exited with an error, or lost work to a failed call.
std::optional<NotSeen> failure_of(const Trace& trace, const Totals& totals, const std::vector<FailedCalls>& calls);

// True if Ctrl-C, SIGTERM or a closed terminal ended the run. That is how servers are stopped, so it is no failure.
bool was_interrupted(const Facts& facts);

}  // namespace memtoll::coverage
