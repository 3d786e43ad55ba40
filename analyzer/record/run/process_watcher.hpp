// Finds out why a process went unrecorded, by looking at the command's descendants now and then.
#pragma once
#include <chrono>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "analyzer/record/run/process_table.hpp"

namespace memtoll::record {

// A process that left no capture.
struct UnrecordedProcess {
  std::string reason;  // From memtoll/reasons.hpp.
  std::string detail;
  std::string command;
  pid_t pid = 0;  // 0 where it stands for the whole command.
};

class ProcessWatcher {
 public:
  // Children that the launcher has already are not the command's.
  ProcessWatcher(std::filesystem::path agent, std::filesystem::path run_folder, std::vector<std::string> command);

  // Returns the time until the next look. The pauses grow, so that a long job pays next to nothing.
  std::chrono::milliseconds look() noexcept;

  // After the command has ended: how many of its processes run on.
  std::size_t count_survivors() const;

  // The processes that were seen to use the GPU where the agent could not record them, and left none of `captures`.
  std::vector<UnrecordedProcess> certainly_unrecorded(const std::vector<std::filesystem::path>& captures) const;

  // The best explanation for a run without a single capture.
  UnrecordedProcess explain_silence() const;

 private:
  // How far a process got with CUDA.
  enum class Stage { no_cuda, driver_loaded, gpu_opened };

  struct Sighting {
    UnrecordedProcess unrecorded;  // Its reason is empty while nothing stands in the agent's way.
    Stage stage = Stage::no_cuda;
    bool agent_loaded = false;
    bool is_barrier = false;  // It is a program such as sudo or docker.
    int looks_at_stage = 0;

    int weight() const;
  };

  void examine(const Process& process, Sighting& sighting) const;
  UnrecordedProcess with_reason(const Sighting& sighting) const;
  UnrecordedProcess obstacle(const Process& process, bool agent_loaded) const;

  std::filesystem::path agent_;
  std::filesystem::path run_folder_;
  std::vector<std::string> command_;
  std::vector<Process> strangers_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  std::map<std::pair<std::int64_t, pid_t>, Sighting> sightings_;
};

}  // namespace memtoll::record
