// The names and the empty files that the agent puts into the output folder.
#pragma once
#include <string>

namespace memtoll::agent {

// Makes the folder and its parents if needed. Returns false, with errno set, if it fails.
bool make_folders(const std::string& folder);

// PROGRAM-PID-RANDOM, without an extension.
std::string unique_name();

// Returns false, with errno set, if it fails.
bool create_empty_file(const std::string& path);

// Leaves a sign that this process has no capture, so that no report takes the rest of the folder for the whole run.
void mark_not_recorded(const std::string& folder, const std::string& cause);

}  // namespace memtoll::agent
