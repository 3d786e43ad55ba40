// Follows `memtoll start` and `memtoll stop`, which leave their request in the output folder.
#pragma once
#include <sys/types.h>

#include <optional>
#include <string>
#include <utility>

#include "control/switch.hpp"
#include "memtoll/events.hpp"

namespace memtoll::agent {

// It belongs to the writer, so that a folder which hangs stops no other thread.
class Remote {
 public:
  Remote(const std::string& capture_path, bool is_local);

  // Never waits for a request to be carried out: a later look answers it.
  void look();

 private:
  bool may_have_changed(const std::string& path);
  void read_request();
  void answer(bool done) const;

  std::string folder_;
  std::string capture_;
  bool is_local_;
  std::pair<ino_t, Ns> version_;  // The inode of the request's file, and when it last changed.
  std::string request_;           // The last one seen.
  Ns request_time_ = 0;
  Ns next_read_ = 0;
  std::optional<recording_switch::Position> pending_;
};

}  // namespace memtoll::agent
