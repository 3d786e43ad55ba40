#include "store/sqlite_files.hpp"

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdarg>

#include "store/descriptor.hpp"

namespace memtoll::agent::sqlite_files {
namespace {

// SQLite gets handles that are no valid descriptors, so a call that is not replaced here cannot reach a file of the
// program. The only such call is fsync, which the agent turns off.
constexpr int kFirstHandle = 0x7FFFFFF0;
constinit std::array<Descriptor, 8> files;

int number_of(int handle) { return handle >= kFirstHandle ? files[handle - kFirstHandle].checked() : -1; }

int open_file(const char* path, int flags, int mode) {
  auto* const file = std::ranges::find_if_not(files, &Descriptor::is_in_use);
  errno = EMFILE;
  if (file == files.end() || !file->open(path, flags, mode)) return -1;
  return kFirstHandle + static_cast<int>(file - files.begin());
}

// Unlock first. Otherwise a forked child that has not yet closed its copy of the descriptor would keep the locks.
int close_file(int handle) {
  struct flock everything {};
  everything.l_type = F_UNLCK;
  fcntl(number_of(handle), F_OFD_SETLK, &everything);
  files[handle - kFirstHandle].close();
  return 0;
}

// SQLite uses fcntl only for locks, since its files are opened with O_CLOEXEC.
int lock_file(int handle, int command, ...) {
  if (command != F_SETLK && command != F_GETLK) {
    errno = EINVAL;
    return -1;
  }
  va_list rest;
  va_start(rest, command);
  auto* lock = va_arg(rest, struct flock*);
  va_end(rest);
  lock->l_pid = 0;
  const int result = fcntl(number_of(handle), command == F_SETLK ? F_OFD_SETLK : F_OFD_GETLK, lock);
  // On a kernel without OFD locks, fall back to POSIX locks. CaptureFile then maps nothing, so that losing a lock
  // cannot kill the program.
  return result != 0 && errno == EINVAL ? fcntl(number_of(handle), command, lock) : result;
}

// A mapping keeps its file's OFD locks alive. That protects the WAL index even after the program has closed the
// descriptor. It is also why a forked child must not inherit the mapping.
void* map_file(void* address, std::size_t size, int protection, int flags, int handle, off_t offset) {
  void* mapping = mmap(address, size, protection, flags, number_of(handle), offset);
  if (mapping != MAP_FAILED) madvise(mapping, size, MADV_DONTFORK);
  return mapping;
}

// Calls `function` with the descriptor in place of the handle. The other types follow from the function's own.
template <auto function, class Result, class... Arguments>
auto with_descriptor(Result (* /*signature*/)(int, Arguments...)) {
  return +[](int handle, Arguments... arguments) -> Result { return function(number_of(handle), arguments...); };
}

// A build of SQLite leaves out the calls that it does not use.
void replace(const char* name, auto* function) {
  sqlite3_vfs* vfs = sqlite3_vfs_find("unix");
  if (vfs->xGetSystemCall(vfs, name) == nullptr) return;
  vfs->xSetSystemCall(vfs, name, reinterpret_cast<sqlite3_syscall_ptr>(function));
}

template <auto function>
void add_check(const char* name) {
  replace(name, with_descriptor<function>(function));
}

}  // namespace

void protect() {
  replace("open", open_file);
  replace("close", close_file);
  replace("fcntl", lock_file);
  replace("mmap", map_file);
  for (const char* name : {"pread", "pread64"}) add_check<pread64>(name);
  for (const char* name : {"pwrite", "pwrite64"}) add_check<pwrite64>(name);
  add_check<fstat>("fstat");
  add_check<ftruncate>("ftruncate");
  add_check<posix_fallocate>("fallocate");
  add_check<fchmod>("fchmod");
  add_check<fchown>("fchown");
}

bool are_intact() {
  return std::ranges::none_of(files, [](const Descriptor& file) { return file.is_in_use() && file.checked() < 0; });
}

void close_in_child() {
  for (Descriptor& file : files) file.close();
}

}  // namespace memtoll::agent::sqlite_files
