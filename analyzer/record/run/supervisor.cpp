#include "analyzer/record/run/supervisor.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <system_error>

namespace memtoll::record {
namespace {

using Clock = std::chrono::steady_clock;

std::string start_error_message(const std::string& program, int error) {
  const bool searched = error == ENOENT && program.find('/') == std::string::npos;
  return fmt::format("cannot run {}: {}.", program, searched ? "command not found" : std::strerror(error));
}

// Takes the default action of a signal that is blocked.
void take_default_action(int signal) {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, signal);
  raise(signal);
  sigprocmask(SIG_UNBLOCK, &one, nullptr);
  sigprocmask(SIG_BLOCK, &one, nullptr);
}

void let_go_of_stdin_and_stdout() {
  const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
  if (nothing < 0) return;
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) dup2(nothing, stream);
  if (nothing > STDOUT_FILENO) close(nothing);
}

// Where the caller closed a standard stream, the launcher's own files must not take its number. The placeholder
// closes on exec, so the program finds the stream closed.
void reserve_standard_streams() {
  int descriptor = 0;
  while ((descriptor = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && descriptor <= STDERR_FILENO) {
  }
  if (descriptor >= 0) close(descriptor);
}

timespec time_until(Clock::time_point moment) {
  const auto left = std::max(std::chrono::nanoseconds(0), moment - Clock::now()).count();
  return {.tv_sec = left / std::nano::den, .tv_nsec = left % std::nano::den};
}

}  // namespace

CannotStart::CannotStart(const std::string& program, int error)
    : std::runtime_error(start_error_message(program, error)), status(error == ENOENT ? 127 : 126) {}

Supervisor::Supervisor() {
  reserve_standard_streams();
  sigfillset(&blocked_);
  for (const int own : {SIGTTIN, SIGTTOU}) sigdelset(&blocked_, own);
  sigprocmask(SIG_BLOCK, &blocked_, &inherited_mask_);
  struct sigaction notify {};  // An ignored SIGCHLD would throw the exit status away.
  notify.sa_handler = SIG_DFL;
  sigaction(SIGCHLD, &notify, &inherited_child_action_);
  // Adopt orphans, so that they remain our descendants and can be counted.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  signal_probe_.start();
}

pid_t Supervisor::fork_child() {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child != 0) return child;
  // The launcher cannot forward SIGKILL, so ask the kernel to kill the child when the launcher dies.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) raise(SIGKILL);
  sigaction(SIGCHLD, &inherited_child_action_, nullptr);
  sigprocmask(SIG_SETMASK, &inherited_mask_, nullptr);
  return 0;
}

pid_t Supervisor::start(const std::vector<std::string>& command) {
  const pid_t child = start(command, [] {});
  let_go_of_stdin_and_stdout();
  return child;
}

pid_t Supervisor::start(const std::vector<std::string>& command, const std::function<void()>& prepare) {
  std::vector<char*> arguments(command.size() + 1);
  for (std::size_t index = 0; index < command.size(); ++index) {
    arguments[index] = const_cast<char*>(command[index].c_str());
  }
  std::array<int, 2> failure{};
  if (pipe2(failure.data(), O_CLOEXEC) != 0) throw CannotStart(command.front(), errno);
  const pid_t child = fork_child();
  int error = errno;
  if (child == 0) {
    prepare();
    execvp(arguments.front(), arguments.data());
    error = errno;
    _exit(write(failure[1], &error, sizeof error) > 0 ? 127 : 126);
  }
  close(failure[1]);
  const bool failed = child < 0 || ::read(failure[0], &error, sizeof error) > 0;
  close(failure[0]);
  if (failed) throw CannotStart(command.front(), error);
  return child;
}

pid_t Supervisor::start(const std::function<void()>& work) {
  std::fflush(nullptr);
  const pid_t child = fork_child();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (child > 0) return child;
  std::signal(SIGCHLD, SIG_DFL);
  work();
  std::fflush(nullptr);
  _exit(0);
}

void Supervisor::forward_signal(const siginfo_t& signal, pid_t child) {
  const int number = signal.si_signo;
  const bool sent = signal.si_code <= 0;  // By a process, and not by the kernel.
  if (number == SIGCHLD || (sent && (signal.si_pid == child || signal.si_pid == getpid()))) {
    if (number != SIGCHLD) signal_probe_.also_got(number);  // Makes the probe consume its copy of the signal.
  } else if (!signal_probe_.also_got(number) || getpgid(child) != getpgrp()) {
    kill(child, number);
  }
  sigaddset(&received_, number);
  if (number == SIGTSTP) take_default_action(number);
}

int Supervisor::wait(pid_t child, const std::function<std::chrono::milliseconds()>& idle) {
  for (Clock::time_point next = Clock::now();;) {
    int status = 0;
    for (pid_t ended = 0; (ended = wait4(-1, &status, WNOHANG, &usage_)) > 0;) {
      if (ended == child) return status;
    }
    if (Clock::now() >= next) {
      const std::chrono::milliseconds pause = idle ? idle() : std::chrono::seconds(10);
      next = Clock::now() + pause;
    }
    const timespec left = time_until(next);
    if (siginfo_t signal{}; sigtimedwait(&blocked_, &signal, &left) > 0) forward_signal(signal, child);
  }
}

int Supervisor::interruption() const {
  sigset_t pending;
  sigpending(&pending);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    struct sigaction action {};  // A blocked signal arrives even if it is ignored, as SIGHUP is under nohup.
    sigaction(signal, nullptr, &action);
    const bool came = sigismember(&received_, signal) == 1 || sigismember(&pending, signal) == 1;
    if (came && action.sa_handler != SIG_IGN) return signal;
  }
  return 0;
}

void Supervisor::end_like(int status) {
  signal_probe_.stop();
  std::fflush(nullptr);
  if (!WIFSIGNALED(status)) _exit(WEXITSTATUS(status));
  // The launcher's core dump would overwrite the program's.
  constexpr rlimit kNoCore{};
  setrlimit(RLIMIT_CORE, &kNoCore);
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(WTERMSIG(status), SIG_DFL);
  take_default_action(WTERMSIG(status));
  _exit(128 + WTERMSIG(status));  // The first process of a container cannot die by its own signal.
}

}  // namespace memtoll::record
