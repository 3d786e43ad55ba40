#include "store/size_limit.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "memtoll/losses.hpp"
#include "process/clock.hpp"

namespace memtoll::agent {
namespace {

constexpr std::int64_t kLargestLog = 64 << 20;
constexpr std::int64_t kOtherFiles = 512 << 10;  // The WAL index, and the space reserved for a full disk.
constexpr std::int64_t kBytesToEvictARow = 400;  // The WAL space needed to evict two rows from each table.
constexpr std::int64_t kMostRowsInStep = 8192;

}  // namespace

// Half of the WAL's share of the limit is always free for the next step. That is twice what a step should need.
SizeLimit::SizeLimit(CaptureFile& file, Metadata& metadata, std::int64_t bytes, Ns origin, std::function<bool()> wait)
    : database_(file.database()),
      metadata_(metadata),
      log_path_(file.path() + "-wal"),
      origin_(origin),
      wait_(std::move(wait)),
      log_bytes_(std::min(bytes / 4, kLargestLog)),
      step_bytes_(log_bytes_ / 4),
      kept_bytes_(bytes - log_bytes_ - kOtherFiles - 2 * step_bytes_),
      eviction_(database_, std::min(step_bytes_ / kBytesToEvictARow, kMostRowsInStep)) {
  database_.execute("PRAGMA secure_delete = OFF");  // Some builds would write zeros over all that is evicted.
}

bool SizeLimit::spend(std::size_t bytes) { return (spent_ += static_cast<std::int64_t>(bytes)) >= step_bytes_; }

void SizeLimit::end_step(const Generation& generation) {
  spent_ = 0;
  eviction_.add(generation);
}

void SizeLimit::begin() {
  for (begin_with_room_in_log(); used_bytes() > kept_bytes_; begin_with_room_in_log()) {
    if (!eviction_.step(now() - origin_)) throw std::runtime_error("its stacks and names alone fill its size limit");
    metadata_.loss(loss::evicted, eviction_.evicted_events());
    metadata_.write(database_);
    database_.execute("COMMIT");
  }
}

// The WAL cannot be truncated while a reader uses it. The writer then waits, as it would for a slow disk, and the
// queues count the records that they have to drop.
void SizeLimit::begin_with_room_in_log() {
  sqlite3* handle = database_.get();
  struct stat log {};
  for (bool told = false; stat(log_path_.c_str(), &log) == 0 && log.st_size > log_bytes_ / 2; wait_or_throw()) {
    const int result = sqlite3_wal_checkpoint_v2(handle, nullptr, SQLITE_CHECKPOINT_TRUNCATE, nullptr, nullptr);
    if (result == SQLITE_OK) break;
    if (result != SQLITE_BUSY) throw std::runtime_error(sqlite3_errstr(result));
    told = told || tell_of_wait();
  }
  metadata_.loss(loss::kept_open, 0);
  while (sqlite3_exec(handle, "BEGIN IMMEDIATE", nullptr, nullptr, nullptr) == SQLITE_BUSY) wait_or_throw();
  if (sqlite3_get_autocommit(handle) != 0) throw std::runtime_error(sqlite3_errmsg(handle));
}

// Stores in the capture that the writer is waiting, in case the process is killed during the wait. Returns false if
// another program is writing to the capture.
bool SizeLimit::tell_of_wait() {
  if (sqlite3_exec(database_.get(), "BEGIN IMMEDIATE", nullptr, nullptr, nullptr) != SQLITE_OK) return false;
  metadata_.loss(loss::kept_open, std::nullopt);
  metadata_.write(database_);
  database_.execute("COMMIT");
  return true;
}

void SizeLimit::wait_or_throw() {
  if (!wait_()) throw std::runtime_error("it is at its size limit, and another program kept it open");
}

// The file never shrinks. Its free pages are used again.
std::int64_t SizeLimit::used_bytes() {
  const auto pragma = [&](const std::string& name) {
    sqlite::Statement query = database_.prepare("PRAGMA " + name);
    return query.step() ? query.integer(0) : 0;
  };
  return (pragma("page_count") - pragma("freelist_count")) * pragma("page_size");
}

}  // namespace memtoll::agent
