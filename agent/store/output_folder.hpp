// Creates the output folder, unique file names, and the empty marker files that the agent leaves there.
#pragma once
#include <string>

namespace memtoll::agent {

// Makes the folder and its parents if needed. Returns false, with errno set, if it fails.
bool make_folders(const std::string& folder);

// PROGRAM-PID-RANDOM, without an extension.
std::string unique_name();

// Returns false, with errno set, if it fails.
bool create_empty_file(const std::string& path);

// Leaves a marker that this process has no capture, so that no report mistakes the other captures for the whole run.
void mark_not_recorded(const std::string& folder, const std::string& cause);

}  // namespace memtoll::agent
