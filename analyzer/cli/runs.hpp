// Reads one side of a comparison.
#pragma once
#include <functional>
#include <vector>

#include "analyzer/cli/inputs.hpp"
#include "analyzer/pipeline/diff/run.hpp"

namespace memtoll::cli {

// Gets the calls of each process whose events were read, and where its time went.
using CallsSink = std::function<void(const std::vector<diff::Calls>&, const TimeUse&)>;

diff::Run read_run(const InputOptions& options, const CallsSink& sink = {});

// Reads the newest run at `path`, with the earlier runs of that folder that did the same work. A run that `other_side`
// names is no repeat.
diff::Run read_with_repeats(InputOptions filters, const std::string& path, const std::string& other_side);

}  // namespace memtoll::cli
