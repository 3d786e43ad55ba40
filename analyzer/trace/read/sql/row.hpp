#pragma once
#include <sqlite3.h>

#include <cstdint>
#include <string_view>

#include "analyzer/trace/read/validate.hpp"

namespace memtoll::read {

// One row of a scan. NULL, and a column that the table lacks, read as 0 or as no text.
// A value of the wrong type reads the same way, and makes valid() false. Check that after reading a row and before
// using it.
class Row {
 public:
  explicit Row(sqlite3_value** values) : values_(values) {}

  bool valid() const { return valid_; }
  bool is_null(int column) const { return sqlite3_value_type(values_[column]) == SQLITE_NULL; }

  std::int64_t integer(int column, std::int64_t if_null = 0) {
    const int type = sqlite3_value_type(values_[column]);
    if (type == SQLITE_INTEGER) return sqlite3_value_int64(values_[column]);
    valid_ &= type == SQLITE_NULL;
    return if_null;
  }
  std::uint64_t u64(int column) { return static_cast<std::uint64_t>(integer(column)); }
  std::uint32_t u32(int column) { return static_cast<std::uint32_t>(integer(column)); }
  std::int32_t i32(int column) { return static_cast<std::int32_t>(integer(column)); }
  Ns time(int column) { return integer(column, kNoTime); }

  // Numbers read as their digits. Valid until the next row.
  std::string_view text(int column) { return bytes(column).substr(0, limit::kNameBytes); }
  std::string_view bytes(int column) {
    const auto* data = reinterpret_cast<const char*>(sqlite3_value_text(values_[column]));
    if (data == nullptr) return {};
    const auto size = static_cast<std::size_t>(sqlite3_value_bytes(values_[column]));
    text_bytes_ += size;
    return {data, size};
  }
  std::uint64_t text_bytes() const { return text_bytes_; }

 private:
  sqlite3_value** values_;
  std::uint64_t text_bytes_ = 0;
  bool valid_ = true;
};

}  // namespace memtoll::read
