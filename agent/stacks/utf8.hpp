// Encodes code points as UTF-8, for Python strings and NVTX's wide strings.
#pragma once
#include <cstdint>
#include <string>

namespace memtoll::stacks {

// Appends a code point. An invalid one becomes U+FFFD, except that U+DC80 to U+DCFF become the raw bytes that they
// stand for in Python's file names.
inline void append_utf8(std::string& text, std::uint32_t point) {
  if (point < 0x80 || (point >= 0xDC80 && point <= 0xDCFF)) {
    text += static_cast<char>(point & 0xFF);
    return;
  }
  if (point > 0x10FFFF || (point >= 0xD800 && point <= 0xDFFF)) point = 0xFFFD;
  const int trailing = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  text += static_cast<char>((0xFF80 >> trailing & 0xFF) | point >> (6 * trailing));
  for (int shift = 6 * (trailing - 1); shift >= 0; shift -= 6)
    text += static_cast<char>(0x80 | (point >> shift & 0x3F));
}

}  // namespace memtoll::stacks
