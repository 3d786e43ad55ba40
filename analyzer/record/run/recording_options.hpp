// The options of `memtoll run` that say when to record and how much to keep.
#pragma once
#include <string>

namespace memtoll::record {

// The values as the user typed them. An empty or false value leaves the matching environment variable unchanged.
struct RecordingOptions {
  bool paused = false;
  bool trigger_profiler_api = false;
  bool whole_graphs = false;
  bool no_host_sampling = false;
  bool light = false;
  std::string light_window;
  std::string light_period;
  std::string trigger_range;
  std::string delay;
  std::string duration;
  std::string max_size;
};

// Sets the agent's variables in this process, for its children. Throws UserError for a value that the agent would
// ignore, whether it came from an option or from the variable.
void export_options(const RecordingOptions& recording);

// Whether only `memtoll start` or the C API would start the recording. Call it after export_options().
bool awaits_start();

}  // namespace memtoll::record
