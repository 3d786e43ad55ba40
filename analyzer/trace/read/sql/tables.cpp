#include "analyzer/trace/read/sql/tables.hpp"

#include <fmt/core.h>

#include <exception>
#include <utility>

#include "analyzer/base/maybe_async.hpp"
#include "analyzer/trace/read/read_error.hpp"
#include "memtoll/losses.hpp"

namespace memtoll::read {

struct Tables::Scan {
  const Visit& visit;
  std::int64_t budget;  // Pages that point at each other can make a small file yield rows without end.
  std::uint64_t bad_rows = 0;
  std::exception_ptr failure;
};

Tables::Tables(const std::filesystem::path& file) : Tables(open_untouched(file)) {}

Tables::Tables(Opened opened) : opened_(std::move(opened)) {
  sqlite::Statement names =
      opened_.database.prepare("SELECT name, rootpage > 0 FROM sqlite_master WHERE type IN ('table', 'view')");
  bytes_ = static_cast<std::uint64_t>(pragma("page_count") * pragma("page_size"));
  while (names.step()) (names.integer(1) != 0 ? tables_ : views_).emplace(names.text(0));
  sqlite3_create_function(opened_.database.get(), "take_row", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, this, nullptr,
                          take_row, [](sqlite3_context* /*context*/) {});
}

std::int64_t Tables::pragma(std::string_view name) {
  sqlite::Statement value = opened_.database.prepare(fmt::format("PRAGMA {}", name));
  return value.step() ? value.integer(0) : 0;
}

bool Tables::has_rows(std::string_view table) {
  if (views_.contains(table)) {
    throw ReadError(fmt::format(
        "was altered: its {} is a view or a virtual table, and memtoll runs no SQL from a capture.", table));
  }
  return has(table) && opened_.database.prepare(fmt::format("SELECT 1 FROM {} NOT INDEXED", table)).step();
}

Tables::Names Tables::columns_of(std::string_view table) {
  Names columns;
  if (!has(table)) return columns;
  // This pragma leaves generated columns out, so their expressions never run.
  sqlite::Statement info = opened_.database.prepare(fmt::format("PRAGMA table_info({})", table));
  while (info.step()) columns.emplace(info.text(1));
  return columns;
}

std::string Tables::select_list(std::string_view table, std::string_view columns) {
  const Names present = columns_of(table);
  std::string list;
  while (!columns.empty()) {
    std::string_view name = columns.substr(0, columns.find(' '));
    columns.remove_prefix(std::min(columns.size(), name.size() + 1));
    const bool optional = name.ends_with('?');
    if (optional) name.remove_suffix(1);
    if (!optional && !present.contains(name)) {
      throw ReadError(fmt::format("is damaged, or of an unknown version: its table {} has no column {}.", table, name));
    }
    list += list.empty() ? "" : ",";
    list += present.contains(name) ? fmt::format("[{}]", name) : "NULL";
  }
  return list;
}

// Rows arrive as the arguments of an aggregate function, which is faster than returning from SQLite for each row.
void Tables::take_row(sqlite3_context* context, int /*count*/, sqlite3_value** values) {
  constexpr std::int64_t kSmallestRow = 4;
  Scan& scan = *static_cast<Tables*>(sqlite3_user_data(context))->scan_;
  try {
    Row row(values);
    if (!scan.visit(row)) ++scan.bad_rows;
    scan.budget -= kSmallestRow + static_cast<std::int64_t>(row.text_bytes());
    if (scan.budget < 0) throw sqlite::Error(SQLITE_CORRUPT, "a table holds more than fits in the file");
  } catch (...) {
    scan.failure = std::current_exception();
    sqlite3_result_error_code(context, SQLITE_ABORT);
  }
}

void Tables::scan(std::string_view table, std::string_view columns, const Visit& visit) {
  if (!has_rows(table)) return;
  constexpr std::uint64_t kTextGrowth = 8;  // Numbers grow when read as text, and a column may be read twice.
  Scan scan{.visit = visit, .budget = static_cast<std::int64_t>(bytes_ * kTextGrowth)};
  sqlite::Statement rows = opened_.database.prepare(
      fmt::format("SELECT take_row({}) FROM {} NOT INDEXED", select_list(table, columns), table));
  scan_ = &scan;
  try {
    rows.step();
  } catch (const sqlite::Error&) {
    if (!scan.failure) throw;
  }
  if (scan.failure) std::rethrow_exception(scan.failure);
  if (bad_rows_ == 0) first_bad_table_ = table;
  bad_rows_ += scan.bad_rows;
}

void Tables::side_by_side(const std::function<void(Tables&)>& first, const std::function<void(Tables&)>& second) {
  constexpr std::uint64_t kBytesWorthAThread = 4 << 20;
  if (!opened_.again || bytes_ < kBytesWorthAThread || sqlite3_threadsafe() == 0) {
    first(*this);
    return second(*this);
  }
  Tables twin(Opened{opened_.again()});
  auto other = maybe_async(true, [&] { second(twin); });
  first(*this);
  other.get();
  if (bad_rows_ == 0) first_bad_table_ = twin.first_bad_table_;
  bad_rows_ += twin.bad_rows_;
}

void Tables::report_bad_rows(Trace& trace) {
  trace.lose(loss::bad_rows, std::exchange(bad_rows_, 0), fmt::format("The first is in {}.", first_bad_table_));
}

}  // namespace memtoll::read
