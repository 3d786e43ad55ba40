#include "reports/tables/sum.hpp"

namespace memtoll::tables {

std::vector<std::string> Sum::columns(Unit unit, std::string_view count, const std::vector<std::string>& labels) {
  std::vector<std::string> columns{"Time (%)", "Total Time (ns)"};
  if (unit == Unit::megabytes) columns = {"Total (MB)"};
  columns.emplace_back(count);
  append_spread(columns, "", unit);
  columns.insert(columns.end(), labels.begin(), labels.end());
  return columns;
}

std::uint64_t Sum::seal() {
  values_.seal();
  ranked_ = groups_.ranked([&](std::size_t group) { return values_.of(group).total; });
  return ranked_.size();
}

void Sum::rows(const RowVisitor& visit) const {
  for (const auto& [key, group] : ranked_) {
    const Statistics summary = values_.of(group);
    Cells cells;
    if (unit_ == Unit::nanoseconds) cells.push_back(percent(summary.total, values_.total()));
    cells.insert(cells.end(), {amount(summary.total, unit_), summary.count});
    append_spread(cells, summary, unit_);
    if (!key->first.empty()) cells.emplace_back(key->first);
    cells.emplace_back(key->second);
    if (!visit(cells)) return;
  }
}

}  // namespace memtoll::tables
