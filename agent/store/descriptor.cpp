#include "store/descriptor.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace memtoll::agent {
namespace {

// Every file system can seek this far, and no program is likely to be at exactly such a position.
constinit std::atomic<off_t> next_position{0x4D544F4D};
constinit std::atomic<bool> found_closed{false};

// The kernel's descriptor table grows to the highest number in use, and each fork copies it. So the agent's numbers
// stay near 1,000, even if the limit is a million. If no high number is free, any number above the standard streams
// will do.
int duplicate_high(int file) {
  constexpr rlim_t kHighest = 1024;
  constexpr int kRoom = 16;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const int high = static_cast<int>(std::min(limit.rlim_cur, kHighest)) - kRoom;
  const int copy = fcntl(file, F_DUPFD_CLOEXEC, std::max(high, STDERR_FILENO + 1));
  return copy >= 0 ? copy : fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

bool names_file(int file, const char* path) {
  struct stat named {};
  struct stat opened {};
  return stat(path, &named) == 0 && fstat(file, &opened) == 0 && opened.st_ino == named.st_ino;
}

}  // namespace

// The program may close the first, low number as soon as it exists, so neither number is trusted without a check.
bool Descriptor::open(const char* path, int flags, mode_t mode) {
  const int low = ::open(path, flags | O_CLOEXEC, mode);
  if (low < 0) return false;
  const int high = duplicate_high(low);
  const int error = high < 0 ? errno : EBADF;
  if (names_file(low, path)) ::close(low);
  position_ = next_position++;
  const bool is_same = high >= 0 && names_file(high, path);
  if (error == EBADF && !is_same) found_closed = true;
  if (is_same && lseek(high, position_, SEEK_SET) == position_) {
    number_ = high;
    return true;
  }
  if (high >= 0) ::close(high);
  errno = error;
  return false;
}

int Descriptor::checked() const {
  const int number = number_;
  if (number < 0 || lseek(number, 0, SEEK_CUR) == position_) return number;
  found_closed = true;
  return -1;
}

bool Descriptor::any_was_closed() { return found_closed; }

void Descriptor::close() {
  if (const int number = checked(); number >= 0) ::close(number);
  number_ = -1;
}

}  // namespace memtoll::agent
