// Reads one side of a comparison.
#pragma once
#include <functional>
#include <vector>

#include "analyzer/cli/inputs.hpp"
#include "analyzer/pipeline/diff/run.hpp"

namespace memtoll::cli {

// Gets the calls of each process whose events were read.
using CallsSink = std::function<void(const std::vector<diff::Calls>&)>;

diff::Run read_run(const InputOptions& options, const CallsSink& sink = {});

}  // namespace memtoll::cli
