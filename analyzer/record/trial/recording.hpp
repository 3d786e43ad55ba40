// The one recorded run of a trial. Its captures live in a temporary folder, and only until they have been read.
#pragma once
#include <string>
#include <vector>

#include "analyzer/record/trial/runner.hpp"

namespace memtoll::record {

struct Recording {
  FinishedRun run;
  bool seen = false;  // At least one process was recorded. The rest is filled in only after a run that succeeded.
  std::vector<trial::Clue> clues;
  std::vector<std::string> not_seen;  // Gaps that could hide a finding.
};

// Throws CannotStart, or UserError if there is no agent or no room.
Recording record_once(Runner& runner);

}  // namespace memtoll::record
