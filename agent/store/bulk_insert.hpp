// Inserts many rows of integers with each statement, which is nearly twice as fast as inserting them one by one.
#pragma once
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string_view>
#include <vector>

#include "memtoll/sqlite.hpp"

namespace memtoll::agent {

class BulkInsert {
 public:
  static constexpr std::int64_t kNull = std::numeric_limits<std::int64_t>::min();

  // `command` is the statement up to the word VALUES.
  BulkInsert(sqlite::Database& database, std::string_view command, std::size_t columns);

  void add(std::initializer_list<std::int64_t> row);
  // Writes the pending rows. Without this call, rows reach the table only when there are enough to fill a statement.
  void flush();

 private:
  static void run(sqlite::Statement& statement, const std::int64_t* values, std::size_t count);

  std::size_t columns_;
  sqlite::Statement one_;
  sqlite::Statement many_;
  std::vector<std::int64_t> values_;
};

// SQLite's integers are signed. An address keeps its bits.
constexpr std::int64_t cell(std::uint64_t value) { return static_cast<std::int64_t>(value); }
constexpr std::int64_t cell_unless_zero(std::uint64_t value) { return value == 0 ? BulkInsert::kNull : cell(value); }

}  // namespace memtoll::agent
