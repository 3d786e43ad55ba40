// Reads a file that may be compressed.
#pragma once
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

namespace memtoll::read {

// "gzip" or "zstd" if a file that starts with these bytes is packed in a way that Bytes undoes. Otherwise empty.
std::string_view packing_of(std::string_view head);

// The bytes of a file, unpacked if it is gzip or zstd. Failures throw ReadError.
class Bytes {
 public:
  class Source;

  explicit Bytes(const std::filesystem::path& file);
  ~Bytes();

  // Fills `into` unless the data ends first. Returns how many bytes came.
  std::size_t read(std::span<char> into);

 private:
  std::unique_ptr<Source> source_;
  std::uint64_t total_ = 0;
};

}  // namespace memtoll::read
