// Keeps a capture and its write-ahead log (WAL) within a size limit.
#pragma once
#include <cstdint>
#include <functional>
#include <string>

#include "store/capture_file.hpp"
#include "store/eviction.hpp"
#include "store/metadata.hpp"

namespace memtoll::agent {

// The WAL must hold a whole transaction, so the writer works in steps that are small compared with the limit.
class SizeLimit {
 public:
  // `wait` sleeps briefly, and returns false once the process is exiting.
  SizeLimit(CaptureFile& file, Metadata& metadata, std::int64_t bytes, Ns origin, std::function<bool()> wait);

  // Takes a generous estimate of the bytes just stored. Returns true if they fill the step, and the writer must then
  // commit.
  bool spend(std::size_t bytes);
  void end_step(const Generation& generation);

  // Makes room for a step, and begins its transaction. Throws if no room can be made.
  void begin();

 private:
  void begin_with_room_in_log();
  std::int64_t used_bytes();
  bool tell_of_wait();
  void wait_or_throw();

  sqlite::Database& database_;
  Metadata& metadata_;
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
