#include "process/message.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <optional>
#include <utility>

namespace memtoll::agent {
namespace {

using Identity = std::optional<std::pair<dev_t, ino_t>>;
constinit Identity remembered;

// A real standard stream does not have close-on-exec set. A file that got descriptor 2 by chance often does, as all
// files opened by Python do.
Identity standard_error() {
  struct stat status {};
  if (fcntl(STDERR_FILENO, F_GETFD) != 0 || fstat(STDERR_FILENO, &status) != 0) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

}  // namespace

void remember_standard_error() { remembered = standard_error(); }

// Uses a single write() and no stdio, so that the message neither takes the program's locks nor mixes with the lines of
// other processes. It polls first, because a full pipe would block the write, and a closed pipe would kill the program
// with SIGPIPE.
void tell_user(const std::string& what, const std::string& rest) {
  constexpr int kTimeoutMs = 200;
  pollfd output{.fd = STDERR_FILENO, .events = POLLOUT};
  if (poll(&output, 1, kTimeoutMs) != 1 || output.revents != POLLOUT) return;
  const std::string text = "memtoll: " + what + " process " + std::to_string(getpid()) + ": " + rest + "\n";
  if (!remembered || standard_error() != remembered) return;
  [[maybe_unused]] const auto ignored = write(STDERR_FILENO, text.data(), text.size());
}

}  // namespace memtoll::agent
