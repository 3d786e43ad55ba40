// Handles `memtoll start` and `memtoll stop`, which leave their request in a file in the output folder.
#pragma once
#include <sys/types.h>

#include <optional>
#include <string>
#include <utility>

#include "control/switch.hpp"
#include "memtoll/events.hpp"

namespace memtoll::agent {

// Only the writer thread uses this class, so a file system that hangs blocks no other thread.
class RemoteControl {
 public:
  RemoteControl(const std::string& capture_path, bool is_local);

  // Checks for a new request. It never waits for the request to take effect: a later call writes the answer.
  void poll();

 private:
  bool may_have_changed(const std::string& path);
  void read_request();
  void answer(bool done) const;

  std::string folder_;
  std::string capture_;
  bool is_local_;
  std::pair<ino_t, Ns> version_;  // The inode of the request's file, and when it last changed.
  std::string request_;           // The text of the last request seen.
  Ns request_time_ = 0;
  Ns next_read_ = 0;
  std::optional<recording_switch::Position> pending_;
};

}  // namespace memtoll::agent
