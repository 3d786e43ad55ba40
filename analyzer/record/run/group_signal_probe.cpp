#include "analyzer/record/run/group_signal_probe.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <string>

#include "memtoll/machine.hpp"

namespace memtoll::record {
namespace {

// Without a new name, `pkill memtoll` would reach the probe too, and look like a signal to the whole group.
void rename_process() {
  constexpr std::string_view kName = "signal-witness";
  prctl(PR_SET_NAME, kName.data());
  const std::size_t size = machine::read_text("/proc/self/cmdline", std::size_t{1} << 22).size();
  std::memset(program_invocation_name, 0, size);  // It points at the start of the arguments.
  if (size > kName.size()) kName.copy(program_invocation_name, kName.size());
}

// A scheduler signals the processes of a job one by one, so the probe may get the signal a little later.
bool consume_signal(int signal) {
  constexpr timespec kSignalWait{.tv_nsec = 20'000'000};
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, signal);
  return sigtimedwait(&wanted, nullptr, &kSignalWait) == signal;
}

// Discards old signals while it waits. If the launcher never asks about a signal, only the probe got it, and it must
// not be mistaken for a later signal to the group.
void await_question(int channel) {
  constexpr int kTickMs = 1000;
  constexpr timespec kNow{};
  sigset_t stale;
  sigemptyset(&stale);
  for (pollfd ready{.fd = channel, .events = POLLIN}; poll(&ready, 1, kTickMs) == 0; sigpending(&stale)) {
    while (sigtimedwait(&stale, nullptr, &kNow) > 0) {
    }
  }
}

[[noreturn]] void answer_questions(int channel) {
  rename_process();
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(stream);
  for (unsigned char signal = 0;;) {
    await_question(channel);
    if (::read(channel, &signal, 1) != 1) _exit(0);
    const std::array<unsigned char, 2> answer{signal, consume_signal(signal)};
    send(channel, answer.data(), answer.size(), MSG_NOSIGNAL);
  }
}

}  // namespace

void GroupSignalProbe::start() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  pid_ = fork();
  if (pid_ == 0) {
    close(ends[0]);
    answer_questions(ends[1]);
  }
  close(ends[1]);
  channel_ = ends[0];
}

bool GroupSignalProbe::also_got(int signal) const {
  constexpr int kTimeoutMs = 2000;
  const auto question = static_cast<unsigned char>(signal);
  if (pid_ < 0 || send(channel_, &question, 1, MSG_NOSIGNAL | MSG_DONTWAIT) != 1) return false;
  pollfd ready{.fd = channel_, .events = POLLIN};
  std::array<unsigned char, 2> answer{};
  while (poll(&ready, 1, kTimeoutMs) == 1 && ::read(channel_, answer.data(), answer.size()) == 2) {
    if (answer[0] == question) return answer[1] != 0;
  }
  return false;
}

void GroupSignalProbe::stop() {
  if (channel_ >= 0) close(channel_);
  // If the probe died and was reaped, another process may have its id by now. waitpid() then fails.
  if (pid_ > 0 && waitpid(pid_, nullptr, WNOHANG) == 0 && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
  pid_ = channel_ = -1;
}

}  // namespace memtoll::record
