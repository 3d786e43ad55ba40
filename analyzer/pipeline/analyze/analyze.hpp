// Analyzes one process: builds its timeline, runs the rules, predicts the savings, and says what could not be seen.
#pragma once
#include <functional>

#include "analyzer/findings/report.hpp"
#include "analyzer/trace/trace.hpp"

namespace memtoll {

struct Proposal;
struct Timeline;

// For each finding, the groups of timeline nodes that its fix changes. The entries follow Report::findings, and then
// Report::not_worth_fixing.
using Evidence = std::vector<std::vector<std::uint32_t>>;

// Everything that is known about one process. The references are valid only until the observer returns.
struct Analysis {
  const Trace& trace;
  const Timeline& timeline;
  const std::vector<Proposal>& proposals;  // Before any was priced, pooled or dropped.
  const Report& report;
  const Evidence& evidence;
};

// A callback for commands that need more than the report keeps, such as the events.
using AnalysisObserver = std::function<void(const Analysis&)>;

Report analyze(Trace& trace, const AnalysisObserver& observer = {});

}  // namespace memtoll
