// The paths and filters that every command which reads captures takes.
#pragma once
#include <string>
#include <vector>

#include "analyzer/cli/command.hpp"
#include "analyzer/pipeline/inputs/inputs.hpp"
#include "analyzer/trace/read/read.hpp"

namespace memtoll::cli {

struct InputOptions {
  std::vector<std::string> paths;
  std::string from;
  std::string to;
  std::vector<std::string> pids;
  std::vector<std::string> devices;
  std::vector<std::string> ranges;
  std::string phase;
  bool keep_background = false;  // See Filter.
  bool latest_run_only = false;  // Leave out the summaries that a later run of their command has outdated.

  bool filters() const {
    return !from.empty() || !to.empty() || !pids.empty() || !devices.empty() || !ranges.empty() || !phase.empty();
  }
};

// Adds PATH, --from, --to, --pid, --device, --nvtx and --phase to a command.
void add_input_arguments(std::vector<Argument>& arguments, InputOptions& options);

// Passes `sink` each process in which anything matches the filters. If nothing matches in any process, it passes them
// all, without events. Returns notes for the user.
std::vector<std::string> for_each_trace(const InputOptions& options, const TraceSink& sink);

// The parts of arguments such as "a,b", without empty ones.
std::vector<std::string> split(const std::vector<std::string>& values, char separator);

}  // namespace memtoll::cli
