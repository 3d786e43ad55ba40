// Captures without events, for processes that left none, so that every later report says why.
#pragma once
#include "analyzer/launch/outcome.hpp"
#include "analyzer/launch/run_folder.hpp"
#include "analyzer/launch/watch.hpp"

namespace memtoll::launch {

// On a full disk it leaves an empty file instead, which a report counts as a capture that it could not read. Throws
// if not even that is possible.
void write_stand_in(const RunFolder& folder, const Miss& miss, const Outcome& outcome);

// Writes stand-ins for the signs that agents left when they could not create their captures. Where the disk is still
// full, each sign stays in the folder as an empty capture.
void replace_failure_signs(const RunFolder& folder, const Outcome& outcome);

}  // namespace memtoll::launch
