// Says where one process's time went.
#pragma once
#include "analyzer/findings/time_use.hpp"
#include "analyzer/model/replay/select_findings.hpp"

namespace memtoll {

// What a finding covers is not named again as a large cost.
TimeUse time_use_of(const Trace& trace, const Timeline& timeline, const SelectedFindings& selected);

}  // namespace memtoll
