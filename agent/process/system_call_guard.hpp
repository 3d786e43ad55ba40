// Hides the side effects of the agent's system calls from the program's threads.
#pragma once
#include <pthread.h>

#include <cerrno>

namespace memtoll::agent {

// Hold one around system calls on the program's threads. It restores errno, and defers thread cancellation, which would
// otherwise unwind through CUPTI.
class SystemCallGuard {
 public:
  SystemCallGuard() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  SystemCallGuard(const SystemCallGuard&) = delete;
  SystemCallGuard& operator=(const SystemCallGuard&) = delete;
  ~SystemCallGuard() {
    pthread_setcancelstate(before_, nullptr);
    errno = errno_before_;
  }

 private:
  int errno_before_ = errno;
  int before_ = PTHREAD_CANCEL_ENABLE;
};

}  // namespace memtoll::agent
