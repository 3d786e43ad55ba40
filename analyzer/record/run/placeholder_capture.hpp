// Captures without events, for processes that left none, so that every later report says why.
#pragma once
#include "analyzer/record/run/outcome.hpp"
#include "analyzer/record/run/process_watcher.hpp"
#include "analyzer/record/run/run_folder.hpp"

namespace memtoll::record {

// On a full disk it leaves an empty file instead, which a report counts as a capture that it could not read. Throws
// if not even that is possible.
void write_placeholder_capture(const RunFolder& folder, const UnrecordedProcess& unrecorded,
                               const CommandExit& outcome);

// Writes stand-ins for the signs that agents left when they could not create their captures. Where the disk is still
// full, each sign stays in the folder as an empty capture.
void replace_failure_signs(const RunFolder& folder, const CommandExit& outcome);

}  // namespace memtoll::record
