#pragma once
#include <cstddef>
#include <cstdint>

namespace memtoll {

// A nameless file in the temporary folder, made on the first write. It vanishes with the process.
class ScratchFile {
 public:
  ScratchFile() = default;
  ScratchFile(ScratchFile&& other) noexcept;
  ScratchFile& operator=(ScratchFile&& other) noexcept;
  ~ScratchFile();

  void append(const void* data, std::size_t size);
  // May be called from several threads at once.
  void read(std::uint64_t offset, void* data, std::size_t size) const;

 private:
  int descriptor_ = -1;
};

}  // namespace memtoll
