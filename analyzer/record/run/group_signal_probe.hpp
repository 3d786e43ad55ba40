// Tells whether a signal was sent to the launcher alone or to its whole process group, which the signal itself does not
// say. The probe is an idle process in that group. If it got the signal too, so did the program, and passing the signal
// on would deliver it twice. That matters: many training loops save a checkpoint on the first SIGINT or SIGTERM, and
// give up on the second.
#pragma once
#include <sys/types.h>

namespace memtoll::record {

class GroupSignalProbe {
 public:
  GroupSignalProbe() = default;
  GroupSignalProbe(const GroupSignalProbe&) = delete;
  GroupSignalProbe& operator=(const GroupSignalProbe&) = delete;
  ~GroupSignalProbe() { stop(); }

  // The signals of interest must be blocked already. If the probe cannot start, also_got() is always false.
  void start();
  bool also_got(int signal) const;
  void stop();

 private:
  pid_t pid_ = -1;
  int channel_ = -1;
};

}  // namespace memtoll::record
