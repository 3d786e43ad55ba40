// Reads what /proc says about this process's threads, without touching the program's file descriptors.
#pragma once
#include <array>
#include <cstdint>
#include <string_view>

namespace memtoll::host {

// The sampler opens files a thousand times a second. Among the program's descriptors, each would briefly take the
// lowest free number, which the program may count on or close. So the thread first gets a descriptor table of its own.
// It makes its system calls directly, because a library that wraps `open` assumes that all threads share one table.
class TaskFiles {
 public:
  // Gives the calling thread its own, empty table. Returns 0 or an errno. Use the other functions only after success.
  static int leave_shared_descriptors();

  // The start of /proc/self/task/THREAD/NAME, valid until the next call. Empty, with errno set, if it cannot be read.
  std::string_view read(std::uint32_t thread, const char* name);

  // The S_IFMT bits of one of that thread's descriptors, or 0.
  static unsigned type_of(std::uint32_t thread, int descriptor);

 private:
  std::array<char, 256> text_{};
};

}  // namespace memtoll::host
