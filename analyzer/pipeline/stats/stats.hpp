// Builds the tables that a user named, and says why any is empty or incomplete.
#pragma once
#include <optional>

#include "reports/tables/table.hpp"

namespace memtoll::tables {

const std::vector<Spec>& all_specs();

struct Result {
  const Spec* spec = nullptr;
  std::unique_ptr<Builder> builder;
  std::uint64_t limit = 0;  // 0 shows all rows.
  std::uint64_t total_rows = 0;
  std::string why_empty;

  std::uint64_t shown_rows() const { return limit == 0 ? total_rows : std::min(limit, total_rows); }
  void for_each_row(const std::function<void(const Cells&)>& visit) const;
};

struct Stats {
  std::vector<Result> tables;
  std::vector<std::string> notes;
};

class StatsBuilder {
 public:
  // A request is a table's name and its settings. Throws UserError if either is unknown.
  void request(const std::string& name, const std::vector<std::string>& settings, std::optional<std::int64_t> rows);
  void add(const Trace& trace);
  Stats finish(std::vector<std::string> notes, bool filtered);

 private:
  struct Visibility {
    bool seen = false;    // Some trace had all that the table needs.
    std::string missing;  // Why some trace lacked it.
  };

  std::vector<Result> tables_;
  std::vector<Visibility> visibilities_;
  std::map<std::string, Loss> losses_;
  bool unfinished_ = false;
};

}  // namespace memtoll::tables
