#pragma once
#include <functional>

#include "analyzer/findings/report.hpp"
#include "analyzer/trace/trace.hpp"

namespace memtoll {

struct Proposal;
struct Timeline;

// The groups of steps that each finding's fix changes: first those of the findings, then those not worth fixing.
using Evidence = std::vector<std::vector<std::uint32_t>>;

// All that is known of one process. The events are gone once the onlooker returns.
struct Analysis {
  const Trace& trace;
  const Timeline& timeline;
  const std::vector<Proposal>& proposals;  // Before any was priced, pooled or dropped.
  const Report& report;
  const Evidence& evidence;
};

// For those who need more of a process than its report keeps.
using AnalysisObserver = std::function<void(const Analysis&)>;

// The report on one process.
Report analyze(Trace& trace, const AnalysisObserver& observer = {});

}  // namespace memtoll
