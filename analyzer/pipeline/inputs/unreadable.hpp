// Finds the files in a folder that were meant as captures but cannot be read, so that none is skipped in silence.
#pragma once
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace memtoll::read {

// For each file, a sentence that gives its path and the cause.
using UnreadableFiles = std::map<std::filesystem::path, std::string>;

// Whether this is the -wal, -shm or -journal file of a database that lies beside it.
bool is_companion(const std::filesystem::path& file);

// `others` are the files of one folder that are neither captures nor summaries. Returns those that are named like a
// capture, or like the `captures` beside them, and cannot be read.
UnreadableFiles find_unreadable(const std::vector<std::filesystem::path>& others,
                                const std::vector<std::filesystem::path>& captures);

}  // namespace memtoll::read
