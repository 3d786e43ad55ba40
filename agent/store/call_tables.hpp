// Writes CUDA calls to the capture, with their threads, managed-memory hints and page faults.
#pragma once
#include <cstdint>
#include <map>
#include <unordered_set>
#include <vector>

#include "memtoll/sqlite.hpp"
#include "store/bulk_insert.hpp"
#include "store/records.hpp"
#include "store/shared_rows.hpp"
#include "store/strings.hpp"

namespace memtoll::agent {

class CallTables {
 public:
  CallTables(sqlite::Database& database, Strings& strings, Ns origin);

  void add(const CallRecord& call);
  void add(const PagingRecord& paging);
  void flush();

  // CUPTI's correlation ids have 32 bits and wrap around. This widens one to the 64-bit id that best fits the ids seen
  // before.
  std::int64_t call_id(std::uint32_t correlation);

  // If a copy's arguments did not say which side is host memory, this settles it with the direction from the GPU's
  // record. Call it after `flush`.
  void resolve_host_side(std::int64_t call, Direction direction);

  // Adds the thread to raw_thread, unless it is there.
  void name_thread(std::uint32_t thread);

  // Later calls get new rows of raw_origin. Returns the highest id so far.
  std::int64_t forget_origins() { return origins_.forget(); }

 private:
  struct Origin {
    const Api* api;
    std::uint32_t thread;
    std::uint32_t stack;
    std::uint32_t stream;
    std::int32_t result;
  };

  void write(const CallRecord& call);
  std::int64_t origin_id(const CallRecord& call);
  std::uint64_t host_side(std::int64_t id, const CallRecord& copy);

  Strings& strings_;
  Ns origin_;
  BulkInsert calls_;
  BulkInsert paging_;
  sqlite::Statement insert_origin_;
  sqlite::Statement insert_thread_;
  sqlite::Statement insert_hint_;
  sqlite::Statement set_address_;
  SharedRows<Origin> origins_;
  std::unordered_set<std::uint32_t> named_threads_;
  std::vector<CallRecord> batch_;
  std::vector<std::pair<std::int64_t, std::uint32_t>> order_;  // A call's id, and its place in the batch.
  std::map<std::int64_t, std::uint64_t> destinations_;  // By call id, for copies whose direction is still unknown.
  // The ids of device-to-host copies whose GPU record arrived before their call returned.
  std::vector<std::int64_t> recent_readbacks_;
  std::int64_t newest_id_ = 0;
};

}  // namespace memtoll::agent
