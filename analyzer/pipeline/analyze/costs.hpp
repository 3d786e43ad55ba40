// Measures where a process's time went: in calls, copies, kernels and collectives.
#pragma once
#include "analyzer/findings/report.hpp"
#include "analyzer/trace/trace.hpp"

namespace memtoll {

struct Group;
struct Timeline;

// Fills in `report.costs`, and the times in the summary of the report's only process. The costs of a light recording
// are estimates for its whole run.
void measure_costs(const Trace& trace, const Timeline& timeline, Report& report);

// How long a group's calls blocked the host for copies, not counting their wait for earlier GPU work.
Ns blocked_in(const Timeline& timeline, const Group& group);

}  // namespace memtoll
