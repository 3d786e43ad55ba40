#include "analyzer/record/run/isolated.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <system_error>

#include "memtoll/machine.hpp"

namespace memtoll::record {
namespace {

using Clock = std::chrono::steady_clock;

// A fact is this mark, then "device key value" and a newline. Any other text in the pipe was printed by a library.
constexpr char kMark = '\x1e';
constexpr std::string_view kThrown = "thrown";
constexpr std::size_t kMostBytes = std::size_t{1} << 20;

[[noreturn]] void run_child(const std::function<void(const SendFact&)>& work, int pipe) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(pipe, stream);
  const SendFact send_fact = [pipe](std::int32_t device, std::string_view key, std::string value) {
    std::ranges::replace(value, '\n', ' ');
    const std::string line = fmt::format("{}{} {} {}\n", kMark, device, key, value);
    if (write(pipe, line.data(), line.size()) < 0) _exit(1);
  };
  try {
    work(send_fact);
  } catch (const std::exception& error) {
    send_fact(kCpu, kThrown, error.what());
  }
  std::exit(0);
}

void parse_child_output(std::string_view text, ChildResult& result) {
  constexpr std::size_t kMostPrinted = 600;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    const std::size_t mark = line.find(kMark), key = line.find(' ', mark) + 1, value = line.find(' ', key) + 1;
    if (mark == std::string_view::npos || key == 0 || value == 0) {
      result.printed = (result.printed + (result.printed.empty() ? "" : " ") += line).substr(0, kMostPrinted);
      continue;
    }
    const auto device = static_cast<std::int32_t>(machine::leading_number(line.substr(mark + 1)).value_or(kCpu));
    const std::string_view name = line.substr(key, value - key - 1);
    if (name == kThrown) result.failure = line.substr(value);
    if (name != kThrown) result.facts[device].set(name, line.substr(value));
  }
}

// Collects the child's output, and returns its exit status. Returns nothing if it sent no fact for `timeout`.
std::optional<int> collect_output(pid_t child, int pipe, std::chrono::seconds timeout, std::string& text) {
  constexpr int kTickMs = 10;
  std::optional<int> status;
  pollfd ready{.fd = pipe, .events = POLLIN};
  for (Clock::time_point last_fact = Clock::now(); Clock::now() - last_fact < timeout;) {
    if (poll(&ready, 1, status ? 0 : kTickMs) > 0) {
      std::array<char, 4096> block{};
      const ssize_t size = ::read(pipe, block.data(), block.size());
      if (size <= 0) ready.fd = -1;
      const std::string_view got(block.data(), std::max<ssize_t>(size, 0));
      if (got.find(kMark) != std::string_view::npos) last_fact = Clock::now();
      if (text.size() < kMostBytes) text += got;
    } else if (status) {
      break;
    } else if (int raw = 0; waitpid(child, &raw, WNOHANG) != 0) {
      status = raw;
    }
  }
  return status;
}

}  // namespace

ChildResult run_isolated(const std::function<void(const SendFact&)>& work, std::chrono::seconds timeout) {
  std::array<int, 2> ends{};
  std::fflush(nullptr);
  const pid_t child = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a child process");
  if (child == 0) run_child(work, ends[1]);
  close(ends[1]);
  std::string text;
  const std::optional<int> status = collect_output(child, ends[0], timeout, text);
  close(ends[0]);

  ChildResult result;
  parse_child_output(text, result);
  if (!status) {
    kill(child, SIGKILL);  // A process that is stuck in the driver may never die, so nobody waits for it.
    result.failure = fmt::format("no answer came for {} s", timeout.count());
  } else if (WIFSIGNALED(*status)) {
    result.failure = fmt::format("the test process crashed ({})", strsignal(WTERMSIG(*status)));
  } else if (WEXITSTATUS(*status) != 0) {
    result.failure = fmt::format("the test process ended with status {}", WEXITSTATUS(*status));
  }
  return result;
}

}  // namespace memtoll::record
