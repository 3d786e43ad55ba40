#pragma once
#include <cstdio>
#include <filesystem>
#include <string_view>

namespace memtoll {

// Writes a file so that a reader finds either the earlier one or the whole new one. The text goes into a hidden draft
// in the same folder, and commit() renames that. The draft is removed if writing fails or a signal ends the program.
// The new file takes over the earlier one's permissions.
// Only one of these may be open at a time. Failures throw std::system_error.
class AtomicFile {
 public:
  AtomicFile(std::filesystem::path path, std::string_view draft_extension);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view text);

  // Flushes the new file to the disk, and then gives it its final name.
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path draft_;
  std::FILE* file_ = nullptr;
};

}  // namespace memtoll
