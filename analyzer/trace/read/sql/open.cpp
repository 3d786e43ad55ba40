#include "analyzer/trace/read/sql/open.hpp"

#include <fmt/core.h>

#include <chrono>
#include <thread>

#include "analyzer/trace/read/file.hpp"
#include "analyzer/trace/read/limits.hpp"
#include "analyzer/trace/read/progress.hpp"
#include "analyzer/trace/read/read_error.hpp"

namespace memtoll::read {
namespace {

namespace fs = std::filesystem;

// From SQLite's descriptions of its file formats.
constexpr std::size_t kHeaderBytes = 100;
constexpr std::size_t kJournalModeAt = 18;
constexpr std::uint64_t kSharedLockAt = 0x40000002;
constexpr std::uint64_t kAttachedLockAt = 128;  // In the -shm file.

constexpr int kBusyTimeoutMs = 3000;

// How to open a file. An ordinary read-only connection would create the -wal and -shm files, or rebuild the latter.
enum class Access {
  locked,         // Take part in locking, and leave the log's index as it is.
  private_index,  // There is a log without an index: build one in memory.
  immutable,      // There is no log, and so no writer.
};

struct State {
  Access access = Access::locked;
  bool live = false;
};

std::uint32_t big_endian(std::string_view bytes) {
  std::uint32_t value = 0;
  for (const char byte : bytes) value = value << 8U | static_cast<unsigned char>(byte);
  return value;
}

void require_whole(std::string_view header, std::uint64_t size) {
  const std::uint32_t page = big_endian(header.substr(16, 2));
  const std::uint64_t expected = std::uint64_t{page == 1 ? 65536 : page} * big_endian(header.substr(28, 4));
  const bool stated = header.substr(24, 4) == header.substr(92, 4);
  if (stated && size < expected) {
    throw ReadError(fmt::format("is cut short: it has {} of its {} bytes. Copy it again.", size, expected));
  }
}

ReadError still_written() {
  return ReadError("is locked by the program that writes it. Try again when that program has ended.");
}

// On a file system without locks, only a changing log shows that a writer is active. It commits five times a second.
bool keeps_changing(const fs::path& log) {
  using namespace std::chrono_literals;
  std::error_code gone;
  const fs::file_time_type changed = fs::last_write_time(log, gone);
  if (gone || fs::file_time_type::clock::now() - changed > 3s) return false;
  std::this_thread::sleep_for(600ms);
  return fs::last_write_time(log, gone) != changed;
}

State inspect(const fs::path& path) {
  const File file(path);
  const std::string header = file.head(kHeaderBytes);
  if (header.size() < kHeaderBytes) throw ReadError("is cut short: it ends inside its header. Copy it again.");
  const auto beside = [&](const char* suffix) { return fs::is_regular_file(path.string() + suffix); };
  if (!beside("-wal")) {
    if (!beside("-journal")) require_whole(header, file.size());
    return {.access = header[kJournalModeAt] == 2 ? Access::immutable : Access::locked};
  }
  if (beside("-shm")) return {.live = File(path.string() + "-shm").locked_at(kAttachedLockAt)};
  if (file.locked_at(kSharedLockAt) || keeps_changing(path.string() + "-wal")) throw still_written();
  return {.access = Access::private_index};
}

std::string uri_of(const fs::path& path, Access access) {
  std::string uri = "file:";
  for (const char c : path.string()) {
    uri += c == '%' || c == '?' || c == '#' ? fmt::format("%{:02X}", static_cast<int>(c)) : std::string(1, c);
  }
  return uri + (access == Access::immutable ? "?immutable=1" : "?readonly_shm=1");
}

void harden(sqlite3* database) {
  for (const int option : {SQLITE_DBCONFIG_DEFENSIVE, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE}) {
    sqlite3_db_config(database, option, 1, nullptr);
  }
  for (const int option :
       {SQLITE_DBCONFIG_TRUSTED_SCHEMA, SQLITE_DBCONFIG_ENABLE_VIEW, SQLITE_DBCONFIG_ENABLE_TRIGGER}) {
    sqlite3_db_config(database, option, 0, nullptr);
  }
  sqlite3_drop_modules(database, nullptr);
  sqlite3_limit(database, SQLITE_LIMIT_LENGTH, limit::kTextBytes);
  sqlite3_busy_timeout(database, kBusyTimeoutMs);
}

// Scans read each page once, so the number of cache misses measures their progress.
void track_progress(sqlite::Database& database) {
  constexpr int kInstructions = 100'000;
  static std::atomic<std::uint64_t> page_bytes;
  sqlite::Statement size = database.prepare("PRAGMA page_size");
  page_bytes = size.step() ? size.integer(0) : 0;
  const auto update = [](void* connection) {
    int pages = 0, unused = 0;
    sqlite3_db_status(static_cast<sqlite3*>(connection), SQLITE_DBSTATUS_CACHE_MISS, &pages, &unused, 1);
    bytes_read += page_bytes * static_cast<std::uint32_t>(pages);
    return 0;
  };
  sqlite3_progress_handler(database.get(), kInstructions, update, database.get());
}

sqlite::Database connect(const fs::path& path, Access access) {
  const bool alone = access == Access::private_index;
  sqlite::Database database(uri_of(path, access), SQLITE_OPEN_READONLY | SQLITE_OPEN_URI,
                            alone ? "unix-none" : nullptr);
  harden(database.get());
  if (alone) database.execute("PRAGMA locking_mode=EXCLUSIVE");
  database.execute("PRAGMA cell_size_check=ON; BEGIN; SELECT 1 FROM sqlite_master LIMIT 1");
  track_progress(database);
  return database;
}

}  // namespace

Opened open_untouched(const fs::path& file) {
  const fs::path path = fs::canonical(file);  // The log lies beside a link's target.
  constexpr int kAttempts = 3;
  for (int attempt = 1;; ++attempt) {
    const State state = inspect(path);
    try {
      Opened opened{connect(path, state.access), state.live};
      opened.lacks_log = state.access == Access::immutable;
      if (!fs::exists(path.string() + "-wal")) opened.again = [path, state] { return connect(path, state.access); };
      return opened;
    } catch (const sqlite::Error& error) {
      // The file system may not support locks, so try without them.
      if (error.code() == SQLITE_IOERR && !state.live) {
        return {connect(path, fs::exists(path.string() + "-wal") ? Access::private_index : Access::immutable)};
      }
      // A writer that exits at this moment deletes its log, so try again.
      if (!state.live || attempt == kAttempts) throw;
    }
  }
}

bool is_written(const fs::path& file) try {
  const std::string index = file.string() + "-shm";
  return fs::is_regular_file(index) ? File(index).locked_at(kAttachedLockAt) : File(file).locked_at(kSharedLockAt);
} catch (const ReadError&) {
  return false;
}

std::string explain(const sqlite::Error& error) {
  switch (error.code()) {
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
      return still_written().what();
    case SQLITE_READONLY:
      return "was left in the middle of a write. Copy it with its -journal file, and open the copy once with sqlite3.";
    case SQLITE_TOOBIG:
      return fmt::format("holds a value of more than {} MiB, which no profiler writes.", limit::kTextBytes >> 20);
    case SQLITE_CANTOPEN:
    case SQLITE_IOERR:
      return fmt::format("cannot be read: {}. Check that it and the files beside it are readable.", error.what());
    default:
      return fmt::format("is damaged: {}. Copy or record it again.", error.what());
  }
}

}  // namespace memtoll::read
