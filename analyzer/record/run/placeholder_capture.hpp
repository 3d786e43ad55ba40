// Writes a capture without events for a process that left none, so that every later report can say why.
#pragma once
#include "analyzer/record/run/outcome.hpp"
#include "analyzer/record/run/process_watcher.hpp"
#include "analyzer/record/run/run_folder.hpp"

namespace memtoll::record {

// On a full disk it leaves an empty file instead, which a report counts as a capture that it could not read. Throws
// if not even that is possible.
void write_placeholder_capture(const RunFolder& folder, const UnrecordedProcess& unrecorded,
                               const CommandExit& outcome);

// An agent that cannot create its capture leaves an empty marker file, or sets the failure flag. This replaces each
// with a placeholder capture. If the disk is still full, the marker stays in the folder as an empty capture.
void replace_failure_markers(const RunFolder& folder, const CommandExit& outcome);

}  // namespace memtoll::record
