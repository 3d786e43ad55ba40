// What is added to captures after their processes have ended, while the binaries and the machine are still at hand.
#pragma once
#include <string>
#include <vector>

#include "analyzer/record/run/outcome.hpp"
#include "analyzer/record/run/run_folder.hpp"

namespace memtoll::record {

// Stores how the command ended in the captures of this launcher's task, also in those of workers that run on.
// Then it stores the names of native frames, the rates that `memtoll doctor` measured, and the GPU's link where the
// agent could not find it. For these it leaves alone a capture that is still written, or that another host made.
// Returns what went wrong.
std::vector<std::string> complete_captures(const RunFolder& folder, const CommandExit& outcome);

}  // namespace memtoll::record
