// An untrusted SQLite file, seen as plain tables. Nothing in it is executed, and nothing on disk changes.
#pragma once
#include <cstdint>
#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <string_view>

#include "analyzer/trace/read/sql/open.hpp"
#include "analyzer/trace/read/sql/row.hpp"

namespace memtoll::read {

// Every scan sees the same snapshot. Failures throw ReadError or sqlite::Error.
class Tables {
 public:
  // Returns false for a row that makes no sense.
  using Visit = std::function<bool(Row&)>;

  explicit Tables(const std::filesystem::path& file);
  explicit Tables(Opened opened);
  Tables(const Tables&) = delete;
  Tables& operator=(const Tables&) = delete;

  bool live() const { return opened_.live; }
  bool lacks_log() const { return opened_.lacks_log; }
  std::int64_t pragma(std::string_view name);

  bool has(std::string_view table) const { return tables_.contains(table); }
  bool has(std::string_view table, std::string_view column) { return columns_of(table).contains(column); }
  bool has_rows(std::string_view table);

  // Visits the rows of a table, if it exists. `columns` holds names with spaces between them. A name that ends in '?'
  // may be absent; any other that is absent is a ReadError.
  void scan(std::string_view table, std::string_view columns, const Visit& visit);

  // Runs both functions, and gives each the Tables to scan. They run in parallel if the file is large and can be opened
  // twice.
  void side_by_side(const std::function<void(Tables&)>& first, const std::function<void(Tables&)>& second);

  // Counts the rows that scans rejected as a loss of this trace, and forgets them.
  void report_bad_rows(Trace& trace);

 private:
  using Names = std::set<std::string, std::less<>>;
  struct Scan;

  static void take_row(sqlite3_context* context, int count, sqlite3_value** values);
  Names columns_of(std::string_view table);
  std::string select_list(std::string_view table, std::string_view columns);

  Opened opened_;
  Names tables_;
  Names views_;
  std::uint64_t bytes_ = 0;
  std::uint64_t bad_rows_ = 0;
  std::string first_bad_table_;
  Scan* scan_ = nullptr;
};

}  // namespace memtoll::read
