// Turns the report on the windows of a light recording into an estimate for the whole run.
#pragma once
#include <vector>

#include "analyzer/findings/report.hpp"
#include "analyzer/model/replay/select_findings.hpp"

namespace memtoll {

// All of these need `timeline.whole_run`. The first three are called in this order.

// What a fix costs once is paid by the whole run, so the windows must bear only their share of it.
void share_one_time_costs(const Timeline& timeline, std::vector<Proposal>& proposals);

// `rare` holds the proposals that a rule has priced from the counts alone. They join the findings.
void estimate_findings(const Trace& trace, const Timeline& timeline, std::vector<Proposal> rare,
                       SelectedFindings& selected);

// Scales the report's steps, times and costs, and gives it the totals that were counted.
void estimate_report(const Trace& trace, const Timeline& timeline, Report& report);

// The proposal's finding, with the calls, bytes and times of the whole run.
Finding for_whole_run(const Timeline& timeline, const Proposal& proposal);

}  // namespace memtoll
