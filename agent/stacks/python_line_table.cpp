#include "stacks/python_line_table.hpp"

#include <climits>

namespace memtoll::stacks {
namespace {

using Table = std::span<const std::uint8_t>;

// 3.9: each pair of bytes gives the distance to the next instruction that changes the line, and the change.
std::int64_t line_from_steps(Table table, std::int64_t line, int offset) {
  std::int64_t start = 0;
  for (std::size_t at = 0; at + 1 < table.size(); at += 2) {
    start += table[at];
    if (start > offset) break;
    line += static_cast<std::int8_t>(table[at + 1]);
  }
  return line;
}

// 3.10: each pair gives the length of a range of instructions, and the change of the line at its start.
std::int64_t line_from_ranges(Table table, std::int64_t line, int offset) {
  constexpr std::uint8_t kNoLine = 0x80;
  std::int64_t end = 0;
  for (std::size_t at = 0; at + 1 < table.size(); at += 2) {
    const bool has_line = table[at + 1] != kNoLine;
    if (has_line) line += static_cast<std::int8_t>(table[at + 1]);
    end += table[at];
    if (end > offset) return has_line ? line : 0;
  }
  return 0;
}

// Each byte holds six bits, lowest first, and bit 6 says that more follow. The lowest bit of all is the sign.
std::int64_t signed_varint(Table bytes) {
  constexpr std::size_t kLongest = 6;
  std::int64_t value = 0;
  for (std::size_t at = 0; at < bytes.size() && at < kLongest; ++at) {
    value |= std::int64_t{bytes[at] & 0x3F} << (6 * at);
    if ((bytes[at] & 0x40) == 0) break;
  }
  return value % 2 != 0 ? -(value / 2) : value / 2;
}

// From 3.11: only the first byte of an entry has its top bit set. That byte holds the entry's form, and the number of
// two-byte code units that it covers. The columns are skipped.
std::int64_t line_from_locations(Table table, std::int64_t line, int offset) {
  constexpr int kFirstOneLineForm = 10, kFirstVarintForm = 13, kNoLocation = 15;
  std::int64_t end = 0;
  for (std::size_t at = 0; at < table.size(); ++at) {
    if ((table[at] & 0x80) == 0) continue;
    const int form = table[at] >> 3 & 15;
    if (form >= kFirstOneLineForm && form != kNoLocation) {
      line += form >= kFirstVarintForm ? signed_varint(table.subspan(at + 1)) : form - kFirstOneLineForm;
    }
    end += 2 * ((table[at] & 7) + 1);
    if (end > offset) return form != kNoLocation ? line : 0;
  }
  return 0;
}

}  // namespace

int line_at(int minor, Table table, int first_line, int offset) {
  const auto decode = minor >= 11 ? line_from_locations : minor == 10 ? line_from_ranges : line_from_steps;
  const std::int64_t line = offset < 0 ? first_line : decode(table, first_line, offset);
  return line > 0 && line <= INT_MAX ? static_cast<int>(line) : 0;
}

}  // namespace memtoll::stacks
