// Turns the paths that a user gives into traces, whatever their format.
#pragma once
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "analyzer/read/file_set.hpp"
#include "analyzer/read/unreadable.hpp"
#include "analyzer/trace/trace.hpp"

namespace memtoll {

// Receives each process of a capture, sealed.
using TraceSink = std::function<void(Trace&&)>;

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

// Picks a reader by the file's content. Throws UserError with one line that names the file and the cause.
void read_capture(const std::filesystem::path& file, const TraceSink& sink);

}  // namespace memtoll
