#include "reports/tables/distribution.hpp"

#include <fmt/core.h>

#include <cmath>

#include "reports/tables/cells.hpp"

namespace memtoll::tables {

void Distributions::add(std::size_t group, std::int64_t value) {
  if (group >= statistics_.size()) statistics_.resize(group + 1);
  ++statistics_[group].count;
  statistics_[group].total += value;
  total_ += value;
  samples_.push({group, value});
}

void Distributions::seal() {
  samples_.seal();
  decltype(samples_)::Cursor sample(samples_);
  for (Statistics& summary : statistics_) {
    for (std::int64_t rank = 0; rank < summary.count; ++rank, sample.advance()) {
      const std::int64_t value = sample.peek().value;
      if (rank == 0) summary.min = value;
      summary.max = value;
      if (rank == (summary.count - 1) / 2) summary.median += value / 2.0L;
      if (rank == summary.count / 2) summary.median += value / 2.0L;
      const long double distance = value - summary.total / summary.count;
      summary.squares += distance * distance;
    }
  }
}

Cell amount(long double value, Unit unit) { return unit == Unit::megabytes ? megabytes(value) : Decimal{value, 0}; }

void append_spread(std::vector<std::string>& columns, std::string_view prefix, Unit unit) {
  for (const char* figure : {"Avg", "Med", "Min", "Max", "StdDev"}) {
    columns.push_back(fmt::format("{}{} ({})", prefix, figure, unit == Unit::megabytes ? "MB" : "ns"));
  }
}

void append_spread(Cells& cells, const Statistics& summary, Unit unit) {
  constexpr std::size_t kFigures = 5;
  if (summary.count == 0) return cells.resize(cells.size() + kFigures);
  const auto fine = [&](long double value) { return unit == Unit::megabytes ? megabytes(value) : Decimal{value, 1}; };
  const long double deviation = summary.count > 1 ? std::sqrt(summary.squares / (summary.count - 1)) : 0;
  cells.insert(cells.end(), {fine(summary.total / summary.count), fine(summary.median), amount(summary.min, unit),
                             amount(summary.max, unit), fine(deviation)});
}

}  // namespace memtoll::tables
