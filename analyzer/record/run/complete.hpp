// Completes captures after their processes have ended, while the binaries and the machine are still available.
#pragma once
#include <string>
#include <vector>

#include "analyzer/record/run/outcome.hpp"
#include "analyzer/record/run/run_folder.hpp"

namespace memtoll::record {

// Stores the command's exit status in the captures of this launcher's task, including those of workers that are still
// running. Then it stores the names of native frames, the rates that `memtoll doctor` measured, and the GPU's link if
// the agent could not find it. That second part skips captures that are still being written or that come from another
// host. Returns a message for each problem.
std::vector<std::string> complete_captures(const RunFolder& folder, const CommandExit& outcome);

}  // namespace memtoll::record
