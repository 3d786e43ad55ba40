// The base of most summary tables: one row for each name, with its total, its count and its statistics.
#pragma once
#include "reports/tables/cells.hpp"
#include "reports/tables/distribution.hpp"

namespace memtoll::tables {

class Sum : public Builder {
 public:
  explicit Sum(Unit unit) : unit_(unit) {}

  // `labels` are the last columns: the kind, if the table has kinds, and the name.
  static std::vector<std::string> columns(Unit unit, std::string_view count, const std::vector<std::string>& labels);

  std::uint64_t seal() final;
  void rows(const RowVisitor& visit) const final;

 protected:
  // `kind` must outlive the table.
  void count(std::string_view kind, std::string_view name, std::int64_t value) {
    values_.add(groups_.of({kind, *names_.keep(name)}), value);
  }

 private:
  using Key = std::pair<std::string_view, std::string_view>;

  Unit unit_;
  Texts names_;
  Groups<Key> groups_;
  Distributions values_;
  std::vector<std::pair<const Key*, std::size_t>> ranked_;
};

}  // namespace memtoll::tables
