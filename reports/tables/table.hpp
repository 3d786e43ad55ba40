// The interface of a table of `memtoll stats`. docs/reference/stats.md describes each table.
#pragma once
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "analyzer/trace/trace.hpp"

namespace memtoll::tables {

struct Decimal {
  long double value;
  int places;
};

// std::monostate means an unknown value. Text belongs to the table, and is valid while its row is visited.
using Cell = std::variant<std::monostate, std::int64_t, Decimal, std::string_view>;
using Cells = std::vector<Cell>;

// Returns false when it wants no more rows.
using RowVisitor = std::function<bool(const Cells&)>;

// Gathers one table from any number of traces, in memory that does not grow with their events.
class Builder {
 public:
  virtual ~Builder() = default;

  virtual void add(const Trace& trace) = 0;
  virtual std::uint64_t seal() = 0;  // Returns the number of rows.
  virtual void rows(const RowVisitor& visit) const = 0;
};

// What follows a table's name, as in "gpu_gaps:gap=100".
using Settings = std::map<std::string, std::int64_t, std::less<>>;

struct Spec {
  std::string_view name;
  std::string_view old_name;
  std::string_view summary;
  std::vector<std::string> columns;
  std::vector<Source> needs;  // If one of these was not recorded, that explains an empty table.
  std::string_view if_empty;  // The message for an empty table otherwise.
  Settings settings;          // With their defaults. Every table has the setting "rows", where 0 means no limit.
  std::function<std::unique_ptr<Builder>(const Settings&)> make;
};

// Each file of this folder gives its own tables.
std::vector<Spec> api_tables();
std::vector<Spec> gpu_sum_tables();
std::vector<Spec> gpu_trace_tables();
std::vector<Spec> kernel_launch_tables();
std::vector<Spec> nvtx_tables();
std::vector<Spec> unified_memory_tables();
std::vector<Spec> blocking_tables();
std::vector<Spec> idle_tables();

template <class Table, class... Arguments>
auto maker(Arguments... arguments) {
  return [=](const Settings& /*settings*/) { return std::make_unique<Table>(arguments...); };
}

}  // namespace memtoll::tables
