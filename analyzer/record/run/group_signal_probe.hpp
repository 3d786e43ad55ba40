#pragma once
#include <sys/types.h>

namespace memtoll::record {

// An idle process in the launcher's process group. A signal does not say whether it was sent to one process or to the
// group. If the witness got it too, so did the program, and passing it on would deliver it twice: many training loops
// save a checkpoint on the first SIGINT or SIGTERM, and give up on the second.
class GroupSignalProbe {
 public:
  GroupSignalProbe() = default;
  GroupSignalProbe(const GroupSignalProbe&) = delete;
  GroupSignalProbe& operator=(const GroupSignalProbe&) = delete;
  ~GroupSignalProbe() { dismiss(); }

  // The signals of interest must be blocked already. If it cannot start, it never sees anything.
  void start();
  bool also_got(int signal) const;
  void dismiss();

 private:
  pid_t pid_ = -1;
  int channel_ = -1;
};

}  // namespace memtoll::record
