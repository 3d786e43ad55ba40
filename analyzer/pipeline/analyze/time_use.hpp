// Says where one process's time went.
#pragma once
#include "analyzer/findings/time_use.hpp"
#include "analyzer/pipeline/analyze/analyze.hpp"

namespace memtoll {

// The groups in `evidence` belong to findings, and so are not named again as large costs.
TimeUse time_use_of(const Trace& trace, const Timeline& timeline, const Evidence& evidence);

}  // namespace memtoll
