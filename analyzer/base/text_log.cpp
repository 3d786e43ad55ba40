#include "analyzer/base/text_log.hpp"

#include <cstring>

namespace memtoll {

std::uint64_t TextLog::add(std::string_view text) {
  constexpr std::size_t kMemoryBytes = 128 << 10;
  if (recent_.size() > kMemoryBytes) {
    file_.append(recent_.data(), recent_.size());
    spilled_ += recent_.size();
    recent_.clear();
  }
  const std::uint64_t offset = end(), size = text.size();
  recent_.append(reinterpret_cast<const char*>(&size), sizeof size).append(text);
  return offset;
}

std::string TextLog::at(std::uint64_t offset) const {
  const std::uint64_t start = offset + sizeof(std::uint64_t);
  std::string text(after(offset) - start, '\0');
  read(start, text.data(), text.size());
  return text;
}

std::uint64_t TextLog::after(std::uint64_t offset) const {
  std::uint64_t size = 0;
  read(offset, &size, sizeof size);
  return offset + sizeof size + size;
}

// No string lies partly in the file and partly in memory.
void TextLog::read(std::uint64_t offset, void* data, std::size_t size) const {
  if (offset < spilled_) return file_.read(offset, data, size);
  std::memcpy(data, recent_.data() + (offset - spilled_), size);
}

}  // namespace memtoll
