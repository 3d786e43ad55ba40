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
  read::UnreadableFiles unreadable;  // Those in a folder that were meant as captures.
  std::vector<std::string> notes;    // For the user, such as which of a folder's runs was picked.
};

// What becomes of summaries.
enum class Purpose : std::uint8_t {
  events,     // They are passed over if their captures are given too, and else refused.
  report,     // They are listed.
  summarize,  // They are passed over. The files that `memtoll run` named as captures are listed unopened.
};

// Expands folders into the captures in them. Throws UserError for a missing path or a folder without captures.
Inputs find_inputs(const std::vector<std::string>& paths, Purpose purpose = Purpose::events);

}  // namespace memtoll
