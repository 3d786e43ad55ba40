// Turns the paths that a user gives into a list of captures and summaries.
#pragma once
#include <filesystem>
#include <string>
#include <vector>

#include "analyzer/pipeline/inputs/file_set.hpp"
#include "analyzer/pipeline/inputs/unreadable.hpp"

namespace memtoll {

struct Inputs {
  std::vector<std::filesystem::path> files;  // Captures.
  FileSet summaries;
  read::UnreadableFiles unreadable;  // Files in a folder that look like captures but cannot be read.
  std::vector<std::string> notes;    // For the user, such as which of a folder's runs was picked.
};

// What the inputs are for, which decides how summaries are treated.
enum class Purpose : std::uint8_t {
  events,     // A summary is skipped if its capture is given too, and is an error otherwise.
  report,     // Summaries are included.
  summarize,  // Summaries are skipped. Files with the agent's names are taken as captures without opening them.
};

// Expands folders into the captures in them. Throws UserError for a missing path or a folder without captures.
Inputs find_inputs(const std::vector<std::string>& paths, Purpose purpose = Purpose::events);

// The folders that repeated calls of `memtoll run` made directly in `path`, oldest first. Empty for any other path.
std::vector<std::filesystem::path> runs_in(const std::filesystem::path& path);

// The note of find_inputs() that says which of these runs it took.
std::string newest_run_note(const std::filesystem::path& folder, const std::vector<std::filesystem::path>& runs);

}  // namespace memtoll
