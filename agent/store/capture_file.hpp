// The SQLite file of one process: its name, its birth and its journal.
#pragma once
#include <optional>
#include <string>

#include "memtoll/sqlite.hpp"
#include "store/descriptor.hpp"
#include "store/notes.hpp"

namespace memtoll::agent {

class CaptureFile {
 public:
  // Makes `folder` if needed. The file appears under its name only once it holds the schema and `notes`.
  // Throws if it cannot.
  CaptureFile(const std::string& folder, Notes& notes);
  CaptureFile(const CaptureFile&) = delete;
  CaptureFile& operator=(const CaptureFile&) = delete;
  ~CaptureFile();

  sqlite::Database& database() { return *database_; }  // NOLINT(bugprone-unchecked-optional-access)
  const std::string& path() const { return path_; }

  // False on a network file system, and wherever else SQLite cannot share its log with readers.
  bool is_local() const { return has_shared_memory_; }

  // False once the program has closed one of the capture's descriptors.
  bool is_intact() const;
  // Replaces the connection, whose statements must all be gone. If it throws, there may be no database any more.
  void reopen();
  // Removes the capture. There is no database afterwards.
  void discard();

  // Frees the disk space that was set aside, so that a capture on a full disk can still say what it lost.
  void release_reserve();
  // Folds the log into the file, which can then be copied alone and read from a read-only place.
  void leave_log_mode() noexcept;

 private:
  void create(const std::string& path);
  void open(const std::string& path);
  void reserve_space(const std::string& path);

  std::string path_;
  bool has_locks_ = true;
  bool has_shared_memory_ = true;
  Descriptor reserve_;
  std::optional<sqlite::Database> database_;
};

}  // namespace memtoll::agent
