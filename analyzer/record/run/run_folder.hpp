// The folder of one run: DIR/run-0001, DIR/run-0002 and so on.
#pragma once
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/record/run/job.hpp"

namespace memtoll::record {

// Launchers agree on who owns a run's folder through the hidden `.job` folder inside it. They use only mkdir, rename
// and exclusive creation, which are atomic on network file systems too, so nobody holds a lock or waits.
class RunFolder {
 public:
  // Takes a fresh folder under `base`, or joins the one that the other tasks of the job took. A task that runs twice
  // gets a second folder. Throws UserError if `base` cannot be written.
  RunFolder(const std::filesystem::path& base, std::optional<Task> task);

  const std::filesystem::path& path() const { return path_; }  // Absolute.
  const std::optional<Task>& task() const { return task_; }
  std::vector<std::filesystem::path> captures() const;  // Without hidden files, such as the agents' answers.
  std::filesystem::path failure_flag() const;           // See memtoll/launcher.hpp.

  // True for the first launcher that asks to do this piece of work.
  bool claim(const std::string& work) const;

  // Says that this task is done. True if no other task is still at work, so that this one should print the report.
  bool leave() const;

  // True if tasks of the job have not entered the folder yet.
  bool awaits_tasks() const;

  // Removes a folder that nothing was recorded in, unless other tasks may use it.
  void discard() const;

 private:
  bool enter(const std::filesystem::path& folder, bool may_take);

  std::optional<Task> task_;
  std::string owner_;
  std::filesystem::path path_;
};

// Empty if `base` holds no run.
std::optional<std::filesystem::path> newest_run(const std::filesystem::path& base);

}  // namespace memtoll::record
