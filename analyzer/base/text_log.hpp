#pragma once
#include <cstdint>
#include <string>
#include <string_view>

#include "analyzer/base/scratch_file.hpp"

namespace memtoll {

// Any number of strings in bounded memory, each found again by its offset. All but the newest live in a scratch file.
class TextLog {
 public:
  std::uint64_t add(std::string_view text);  // Returns its offset.
  std::string at(std::uint64_t offset) const;
  std::uint64_t after(std::uint64_t offset) const;  // The offset of the next one, or end().
  std::uint64_t end() const { return spilled_ + recent_.size(); }

 private:
  void read(std::uint64_t offset, void* data, std::size_t size) const;

  ScratchFile file_;
  std::uint64_t spilled_ = 0;
  std::string recent_;
};

}  // namespace memtoll
