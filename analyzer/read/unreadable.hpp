// Finds the files in a folder that were meant as captures but cannot be read, so that none is skipped in silence.
#pragma once
#include <filesystem>
#include <string>
#include <vector>

namespace memtoll::read {

// Whether this is the -wal, -shm or -journal file of a database that lies beside it.
bool is_companion(const std::filesystem::path& file);

// `others` are the files of one folder that are neither captures nor summaries. Returns a sentence for each that is
// named like a capture, or like the `captures` beside it, and cannot be read. It gives the path and the cause.
std::vector<std::string> find_unreadable(const std::vector<std::filesystem::path>& others,
                                         const std::vector<std::filesystem::path>& captures);

}  // namespace memtoll::read
