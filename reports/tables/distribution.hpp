// Statistics for the summary tables.
#pragma once
#include <cstdint>
#include <vector>

#include "reports/tables/table.hpp"

namespace memtoll::tables {

enum class Unit : std::uint8_t { nanoseconds, megabytes };

struct Statistics {
  std::int64_t count = 0;
  long double total = 0;  // A long double holds 64 bits exactly, and cannot overflow here.
  long double median = 0;
  long double squares = 0;  // The sum of the squared distances from the mean.
  std::int64_t min = 0;
  std::int64_t max = 0;
};

// Computes exact statistics, including the median, for the values of many groups. Groups are numbered from 0.
class Distributions {
 public:
  void add(std::size_t group, std::int64_t value);
  void seal();

  Statistics of(std::size_t group) const { return group < statistics_.size() ? statistics_[group] : Statistics(); }
  long double total() const { return total_; }

 private:
  struct Sample {
    std::size_t group;
    std::int64_t value;
  };
  struct InOrder {
    auto operator()(const Sample& sample) const { return std::pair(sample.group, sample.value); }
  };

  Sorter<Sample, InOrder> samples_;
  std::vector<Statistics> statistics_;
  long double total_ = 0;
};

// Numbers groups by their keys.
template <class Key>
class Groups {
 public:
  std::size_t of(const Key& key) { return numbers_.try_emplace(key, numbers_.size()).first->second; }

  // The heaviest first, and equal ones by their keys.
  template <class Weight>
  auto ranked(const Weight& weight) const {
    std::vector<std::pair<const Key*, std::size_t>> order;
    order.reserve(numbers_.size());
    for (const auto& [key, group] : numbers_) order.emplace_back(&key, group);
    std::ranges::stable_sort(order, std::greater(), [&](const auto& entry) { return weight(entry.second); });
    return order;
  }

 private:
  std::map<Key, std::size_t> numbers_;
};

Cell amount(long double value, Unit unit);

// The five columns Avg, Med, Min, Max and StdDev, and their cells.
void append_spread(std::vector<std::string>& columns, std::string_view prefix, Unit unit);
void append_spread(Cells& cells, const Statistics& summary, Unit unit);

}  // namespace memtoll::tables
