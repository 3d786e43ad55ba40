// Runs a program so that, from outside, the launcher behaves as the program would.
#pragma once
#include <sys/resource.h>
#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "analyzer/record/run/group_signal_probe.hpp"

namespace memtoll::record {

class CannotStart : public std::runtime_error {
 public:
  CannotStart(const std::string& program, int error);
  int status;  // As a shell gives: 127 if it was not found, else 126.
};

// Once this is constructed, signals to this process stay blocked until wait() forwards them. A process may have only
// one Supervisor, and no other thread.
class Supervisor {
 public:
  Supervisor();

  // Searches PATH. Afterwards the program alone holds stdin and stdout, so its pipes close when it closes them.
  pid_t start(const std::vector<std::string>& command);

  // The same for one of several runs: this process keeps its streams, and the child calls `prepare` before the program.
  pid_t start(const std::vector<std::string>& command, const std::function<void()>& prepare);

  // Runs `work` in a copy of this process, so that not even a crash in it changes the exit status.
  pid_t start(const std::function<void()>& work);

  // Returns the status in waitpid's form. `idle` is called meanwhile, and says when to call it again.
  int wait(pid_t child, const std::function<std::chrono::milliseconds()>& idle = {});

  // What the child of the last wait() used, with the descendants that were waited for.
  const rusage& usage() const { return usage_; }

  // The signal by which this process was asked to end, such as Ctrl-C's. 0 if there was none.
  int interruption() const;

  // Ends this process with the same exit code or signal as `status`.
  [[noreturn]] void end_like(int status);

 private:
  pid_t fork_child();
  void forward_signal(const siginfo_t& signal, pid_t child);

  sigset_t blocked_{};
  sigset_t inherited_mask_{};
  struct sigaction inherited_child_action_ {};
  GroupSignalProbe signal_probe_;
  sigset_t received_{};
  rusage usage_{};
};

}  // namespace memtoll::record
