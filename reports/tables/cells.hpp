// What several tables put in their cells. The spellings are those that scripts written for Nsight Systems expect.
#pragma once
#include <deque>
#include <unordered_map>

#include "reports/tables/table.hpp"

namespace memtoll::tables {

inline constexpr std::int64_t kLongest = 50;  // The default number of rows in a table that lists the worst cases.

// Keeps text for longer than the trace that it came from.
class Texts {
 public:
  const std::string* keep(std::string_view text);

 private:
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, const std::string*> index_;
};

Cell megabytes(long double bytes);  // A megabyte is 10^6 bytes. The cell is exact to the byte.
Cell megabytes_a_second(long double bytes, Ns duration);
Cell percent(long double part, long double whole);
Cell unless_zero(std::int64_t value);

std::int64_t pid_of(const Trace& trace);  // 0 if unknown.
std::string hex(std::uint64_t address);
std::string_view memory_name(MemoryKind kind);
std::string range_name(const Trace& trace, const Range& range);
std::string_view range_style(RangeKind kind);

// A kernel's name, or the like of "[CUDA memcpy Host-to-Device]".
std::string_view operation_name(const Trace& trace, const Shape& shape);
std::string_view migration_name(UmKind kind);  // Empty for an event that is no migration.
std::int32_t gpu_of(const UmEvent& migration);

struct LongestFirst {
  auto operator()(const auto& row) const { return std::pair(-row.duration, row.start); }
};

std::uint64_t seal_rows(auto& rows) {
  rows.seal();
  return rows.size();
}

// Visits the rows of a sorter until the visitor has had enough.
template <class Rows, class MakeCells>
void visit_rows(const Rows& rows, const RowVisitor& visit, const MakeCells& cells_of) {
  typename Rows::Cursor cursor(rows);
  while (!cursor.done() && visit(cells_of(cursor.peek()))) cursor.advance();
}

}  // namespace memtoll::tables
