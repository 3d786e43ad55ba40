// Reduces a process's collectives to what the merge needs to price findings for the whole job.
#pragma once

#include "analyzer/findings/meetings.hpp"
#include "analyzer/model/replay/select_findings.hpp"

namespace memtoll {

// What a fix saves before its one-off cost is deducted.
Saving gross_saving(const Finding& finding);

Meetings meetings_of(const Trace& trace, const Timeline& timeline, const SelectedFindings& selected);

}  // namespace memtoll
