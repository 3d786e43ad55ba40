// A file descriptor that the agent holds inside a program which may close it, and reuse its number, at any time.
#pragma once
#include <sys/types.h>

#include <atomic>

namespace memtoll::agent {

// The open file is recognized by its file position, which is set to a unique value. So use the descriptor only with
// calls that leave the position alone, such as pwrite. Comparing inodes would not distinguish it from the program's own
// descriptor of the same file, and on NFS each fstat flushes the cache.
//
// The program could close and reuse the number between a check and the call that follows it. To make that unlikely the
// number is high, because the kernel always hands out the lowest free one.
//
// The class has no destructor, because the writer may still be working while the process runs its static destructors.
class Descriptor {
 public:
  // For regular files. The descriptor closes on exec. Returns false, with errno set, if it fails.
  bool open(const char* path, int flags, mode_t mode);

  // True from `open` to `close`, whatever the program has done meanwhile.
  bool is_in_use() const { return number_ >= 0; }

  // The number, or -1 if it no longer names the file that was opened. A system call then fails with EBADF.
  int checked() const;

  // Closes the descriptor, unless the program has reused its number. It is safe to call in a forked child.
  void close();

  // Whether a check has ever found that the program had closed one of these descriptors.
  static bool any_was_closed();

 private:
  std::atomic<int> number_{-1};
  std::atomic<off_t> position_{0};
};

}  // namespace memtoll::agent
