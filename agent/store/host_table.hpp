// Writes the sampler's stretches to the capture.
#pragma once
#include <cstdint>
#include <unordered_map>

#include "memtoll/sqlite.hpp"
#include "store/call_tables.hpp"
#include "store/records.hpp"

namespace memtoll::agent {

class HostTable {
 public:
  HostTable(sqlite::Database& database, CallTables& calls, Ns origin);

  void add(const HostRecord& stretch);

 private:
  struct Row {
    Ns start = 0;
    std::int64_t id = 0;
  };

  sqlite::Database& database_;
  CallTables& calls_;
  Ns origin_;
  sqlite::Statement insert_;
  sqlite::Statement remove_;
  std::unordered_map<std::uint32_t, Row> unfinished_;  // By thread.
};

}  // namespace memtoll::agent
