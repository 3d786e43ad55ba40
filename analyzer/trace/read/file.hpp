#pragma once
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

namespace memtoll::read {

// A regular file, open for reading. Failures throw ReadError.
// Closing it drops every POSIX lock that this process has on the file. So never open one while an SQLite connection to
// the same file is open.
class File {
 public:
  explicit File(const std::filesystem::path& path);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  std::uint64_t size() const { return size_; }

  // Fills `into` unless the file ends first. Returns how many bytes came.
  std::size_t read(std::uint64_t offset, std::span<char> into) const;
  std::string head(std::size_t bytes) const;

  // Whether another process holds a lock on this byte.
  bool locked_at(std::uint64_t offset) const;

 private:
  int descriptor_;
  std::uint64_t size_ = 0;
};

}  // namespace memtoll::read
