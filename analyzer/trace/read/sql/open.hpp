// Opens an SQLite capture safely, even while its program is still writing it.
#pragma once
#include <filesystem>
#include <functional>
#include <string>

#include "memtoll/sqlite.hpp"

namespace memtoll::read {

struct Opened {
  sqlite::Database database;  // Inside a read transaction.
  bool live = false;          // A writer has it open.
  bool lacks_log = false;     // It is in WAL mode, and no -wal file lies beside it.
  // Gives another connection that sees the same rows. Empty where a log makes that uncertain.
  std::function<sqlite::Database()> again;
};

// Opens an untrusted file for reading, with the rows in its write-ahead log. It changes no file and makes none.
Opened open_untouched(const std::filesystem::path& file);

// What a failure means for the user, worded to follow the file's name.
std::string explain(const sqlite::Error& error);

// Whether a process holds the file open to write it. It reads no table, and is false for a file that cannot be read.
bool is_written(const std::filesystem::path& file);

}  // namespace memtoll::read
