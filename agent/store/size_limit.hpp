// Keeps a capture, with its log, within a size.
#pragma once
#include <cstdint>
#include <functional>
#include <string>

#include "store/capture_file.hpp"
#include "store/eviction.hpp"
#include "store/notes.hpp"

namespace memtoll::agent {

// The log must hold a whole transaction, so the writer works in steps that are small beside the limit.
class SizeLimit {
 public:
  // `wait` naps, and returns false once the process is exiting.
  SizeLimit(CaptureFile& file, Notes& notes, std::int64_t bytes, Ns origin, std::function<bool()> wait);

  // Takes a generous guess at what was just stored. True if that ends a step: the writer must then commit.
  bool spend(std::size_t bytes);
  void end_step(const Generation& generation);

  // Makes room for a step, and begins its transaction. Throws if there can be none.
  void begin();

 private:
  void begin_with_room_in_log();
  std::int64_t used_bytes();
  bool tell_of_wait();
  void wait_or_throw();

  sqlite::Database& database_;
  Notes& notes_;
  std::string log_path_;
  Ns origin_;
  std::function<bool()> wait_;
  std::int64_t log_bytes_;
  std::int64_t step_bytes_;
  std::int64_t kept_bytes_;
  std::int64_t spent_ = 0;
  Eviction eviction_;
};

}  // namespace memtoll::agent
