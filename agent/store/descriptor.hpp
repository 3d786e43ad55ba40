// A file descriptor that the agent holds inside a program which may close it, and reuse its number, at any time.
#pragma once
#include <sys/types.h>

#include <atomic>

namespace memtoll::agent {

// The open file is recognized by its position, which is set to a value of its own. So use it only with calls that
// leave the position alone, such as pwrite. Comparing inodes would not tell it from the program's own descriptor of
// the same file, and on NFS each fstat writes out the cache.
//
// A check and the call after it are two steps. To keep the program from getting the number between them, the number is
// a high one: the kernel hands out the lowest that is free.
//
// It has no destructor, because the writer may still be at work while the process runs its static destructors.
class Descriptor {
 public:
  // For regular files. The descriptor closes on exec. Returns false, with errno set, if it fails.
  bool open(const char* path, int flags, mode_t mode);

  // True from `open` to `close`, whatever the program has done meanwhile.
  bool is_in_use() const { return number_ >= 0; }

  // The number, or -1 if it no longer names the file that was opened. A system call then fails with EBADF.
  int checked() const;

  // Leaves the number alone if it is the program's by now. It is safe in a forked child.
  void close();

  // Whether a check has ever found that the program had closed one of these descriptors.
  static bool any_was_closed();

 private:
  std::atomic<int> number_{-1};
  std::atomic<off_t> position_{0};
};

}  // namespace memtoll::agent
