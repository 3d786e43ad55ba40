// Names, creates and opens the SQLite file of one process, and manages its write-ahead log (WAL).
#pragma once
#include <optional>
#include <string>

#include "memtoll/sqlite.hpp"
#include "store/descriptor.hpp"
#include "store/metadata.hpp"

namespace memtoll::agent {

class CaptureFile {
 public:
  // Creates `folder` if needed. The file appears under its final name only once it holds the schema and `metadata`.
  // Throws on failure.
  CaptureFile(const std::string& folder, Metadata& metadata);
  CaptureFile(const CaptureFile&) = delete;
  CaptureFile& operator=(const CaptureFile&) = delete;
  ~CaptureFile();

  sqlite::Database& database() { return *database_; }  // NOLINT(bugprone-unchecked-optional-access)
  const std::string& path() const { return path_; }

  // False on a network file system, and wherever else SQLite cannot share its WAL with readers.
  bool is_local() const { return has_shared_memory_; }

  // False once the program has closed one of the capture's descriptors.
  bool is_intact() const;
  // Replaces the connection, whose statements must all be gone. If it throws, there may be no database any more.
  void reopen();
  // Removes the capture. There is no database afterwards.
  void discard();

  // Frees the disk space that was set aside, so that a capture on a full disk can still say what it lost.
  void release_reserve();
  // Checkpoints and removes the WAL, so that the file can be copied on its own and read from a read-only location.
  void leave_wal_mode() noexcept;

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
