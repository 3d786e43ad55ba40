// The options of `memtoll run` that say when to record and how much to keep.
#pragma once
#include <string>

namespace memtoll::record {

// As typed. What is empty or false leaves the matching variable as it is.
struct RecordingOptions {
  bool paused = false;
  bool trigger_profiler_api = false;
  bool whole_graphs = false;
  std::string trigger_range;
  std::string delay;
  std::string duration;
  std::string max_size;
};

// Sets the agent's variables in this process, for its children. Throws UserError for a value that the agent would
// ignore, whether it came from an option or from the variable.
void pass_on(const RecordingOptions& recording);

// After pass_on: whether nothing but `memtoll start` or the C API would start the recording.
bool awaits_start();

}  // namespace memtoll::record
