#include "host/task_files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <cstring>

#include "memtoll/machine.hpp"
#include "process/thread.hpp"

namespace memtoll::host {
namespace {

constexpr long kCloseRange = 436;  // On every architecture. Headers before Linux 5.9 lack it.
constexpr unsigned kCloseRangeUnshare = 2;

using Path = std::array<char, 64>;

Path path_of(std::uint32_t thread, const char* name) {
  Path path{};
  std::snprintf(path.data(), path.size(), "/proc/self/task/%u/%s", thread, name);
  return path;
}

long open_file(const Path& path) { return syscall(SYS_openat, AT_FDCWD, path.data(), O_RDONLY | O_CLOEXEC); }

// A copy of a descriptor would keep the program's pipe or socket open after the program has closed it. If they cannot
// be listed, every possible number is closed.
void close_copies() {
  syscall(SYS_close, 0);  // The table may be full.
  const long folder = open_file(path_of(agent::thread_id(), "fd"));
  if (folder < 0) {
    for (long number = sysconf(_SC_OPEN_MAX); number > 0; --number) syscall(SYS_close, number);
    return;
  }
  alignas(dirent64) std::array<char, 4096> entries{};
  for (long size = 0; (size = syscall(SYS_getdents64, folder, entries.data(), entries.size())) > 0;) {
    decltype(dirent64::d_reclen) length = 0;
    for (const char* entry = entries.data(); entry < entries.data() + size; entry += length) {
      std::memcpy(&length, entry + offsetof(dirent64, d_reclen), sizeof length);
      const auto number = machine::leading_number(entry + offsetof(dirent64, d_name));
      if (number && *number != folder) syscall(SYS_close, *number);
    }
  }
  syscall(SYS_close, folder);
}

}  // namespace

// Docker allows close_range but not unshare, and Linux before 5.9 has only unshare.
int TaskFiles::leave_shared_descriptors() {
  if (syscall(kCloseRange, 0U, ~0U, kCloseRangeUnshare) == 0) return 0;
  if (unshare(CLONE_FILES) != 0) return errno;
  close_copies();
  return 0;
}

std::string_view TaskFiles::read(std::uint32_t thread, const char* name) {
  const long file = open_file(path_of(thread, name));
  if (file < 0) return {};
  const long size = syscall(SYS_read, file, text_.data(), text_.size());
  const int error = errno;
  syscall(SYS_close, file);
  errno = error;
  return {text_.data(), size > 0 ? static_cast<std::size_t>(size) : 0};
}

// A plain stat would ask an NFS server, which may be the very thing that the thread waits for.
unsigned TaskFiles::type_of(std::uint32_t thread, int descriptor) {
  std::array<char, 16> name{};
  std::snprintf(name.data(), name.size(), "fd/%d", descriptor);
  struct statx status {};
  const Path path = path_of(thread, name.data());
  if (syscall(SYS_statx, AT_FDCWD, path.data(), AT_STATX_DONT_SYNC, STATX_TYPE, &status) != 0) return 0;
  return status.stx_mode & S_IFMT;
}

}  // namespace memtoll::host
