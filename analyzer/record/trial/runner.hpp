// Runs one command again and again, each time with the same input and with its output kept aside.
#pragma once
#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "analyzer/pipeline/trial/plan.hpp"
#include "analyzer/record/run/supervisor.hpp"

namespace memtoll::record {

struct FinishedRun {
  int status = 0;  // In waitpid's form.
  trial::Measurement measurement;
  std::size_t survivors = 0;  // The processes that it left running.
  Ns lingered = 0;            // How long its other processes were seen to outlive it.
};

class Runner {
 public:
  // Throws UserError if the temporary folder cannot hold the command's output.
  Runner(Supervisor& supervisor, std::vector<std::string> command);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner();

  // The command gets `variables` on top of this process's own. Throws CannotStart.
  FinishedRun run_timed(const trial::Variables& variables);

  // Runs it without measuring more than its time. The child calls `prepare`, and `idle` is as for Supervisor::wait().
  FinishedRun run(const std::function<void()>& prepare, const std::function<std::chrono::milliseconds()>& idle);

  // The last lines that the latest run wrote to stdout and stderr. If there were more, the first one is "...".
  std::vector<std::string> last_output() const;

  // A file is rewound for each run. A pipe could feed only the first, so no run gets it.
  bool withholds_input() const { return withholds_input_; }

  Supervisor& supervisor() const { return supervisor_; }
  const std::vector<std::string>& command() const { return command_; }

 private:
  Supervisor& supervisor_;
  std::vector<std::string> command_;
  int output_ = -1;
  off_t input_start_ = -1;  // Negative unless standard input is a file.
  bool withholds_input_ = false;
  std::chrono::steady_clock::time_point started_;
};

trial::Surroundings own_surroundings();

// TMPDIR, else /tmp, with a name in it for mkstemp() or mkdtemp().
std::string temporary_name();

}  // namespace memtoll::record
