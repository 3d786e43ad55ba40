// The report on the paths that a command was given.
#pragma once
#include "analyzer/cli/inputs.hpp"
#include "analyzer/pipeline/analyze/analyze.hpp"

namespace memtoll::cli {

// `onlooker` sees each process whose events were read. With one, a capture is read even where its summary would do.
Report read_report(InputOptions options, const AnalysisObserver& observer = {});

}  // namespace memtoll::cli
