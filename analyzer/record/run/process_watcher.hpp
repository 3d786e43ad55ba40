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
  pid_t pid = 0;  // 0 if this describes the whole command.
};

class ProcessWatcher {
 public:
  // Processes that are already children of the launcher are ignored, since the command did not start them.
  ProcessWatcher(std::filesystem::path agent, std::filesystem::path run_folder, std::vector<std::string> command);

  // Inspects the descendants, and returns the time until the next poll. The pauses grow, so a long job pays very
  // little.
  std::chrono::milliseconds poll() noexcept;

  // How many of the command's processes are still running after it has ended.
  std::size_t count_survivors() const;

  // The processes that were seen to use the GPU where the agent could not record them, and left none of `captures`.
  std::vector<UnrecordedProcess> certainly_unrecorded(const std::vector<std::filesystem::path>& captures) const;

  // The best explanation for a run without a single capture.
  UnrecordedProcess explain_no_capture() const;

 private:
  // How far a process got with CUDA.
  enum class Stage { no_cuda, driver_loaded, gpu_opened };

  struct Observation {
    UnrecordedProcess unrecorded;  // Its reason is empty while nothing stands in the agent's way.
    Stage stage = Stage::no_cuda;
    bool agent_loaded = false;
    bool isolates_children = false;  // It is a program such as sudo or docker.
    int polls_at_stage = 0;

    int weight() const;
  };

  void examine(const Process& process, Observation& observation) const;
  UnrecordedProcess with_reason(const Observation& observation) const;
  UnrecordedProcess obstacle(const Process& process, bool agent_loaded) const;

  std::filesystem::path agent_;
  std::filesystem::path run_folder_;
  std::vector<std::string> command_;
  std::vector<Process> earlier_children_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  std::map<std::pair<std::int64_t, pid_t>, Observation> observations_;
};

}  // namespace memtoll::record
