// Builds the report on the paths that a command was given.
#pragma once
#include "analyzer/cli/inputs.hpp"
#include "analyzer/pipeline/analyze/analyze.hpp"

namespace memtoll::cli {

// `observer` sees each process whose events were read. If there is an observer, a capture is read even when its summary
// was given too.
Report read_report(InputOptions options, const AnalysisObserver& observer = {});

}  // namespace memtoll::cli
