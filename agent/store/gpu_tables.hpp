// Writes what happened on the GPU: operations, allocations and unified-memory events.
#pragma once
#include <cstdint>
#include <functional>
#include <vector>

#include "memtoll/sqlite.hpp"
#include "store/bulk_insert.hpp"
#include "store/call_tables.hpp"
#include "store/records.hpp"
#include "store/shared_rows.hpp"
#include "store/strings.hpp"

namespace memtoll::agent {

class GpuTables final : public GpuSink {
 public:
  // `on_fault_code` gets the code address of each CPU fault.
  GpuTables(sqlite::Database& database, Strings& strings, CallTables& calls, Ns origin,
            std::function<void(std::uint64_t)> on_fault_code);

  void add(const OpRecord& op) override;
  void add(const AllocationRecord& allocation) override;
  void add(const UmRecord& event) override;
  void add(const CallRecord& call) override;
  void flush();

  // Later operations get new rows of raw_shape. Returns the highest id so far.
  std::int64_t forget_shapes() { return shapes_.forget(); }
  // Counts the calls that were read from activity records rather than callbacks, and so have no stack.
  std::uint64_t calls_without_callback() const { return calls_without_callback_; }

 private:
  void insert_shape(std::int64_t id, const OpShape& shape);

  Strings& strings_;
  CallTables& calls_;
  Ns origin_;
  std::function<void(std::uint64_t)> on_fault_code_;
  BulkInsert ops_;
  BulkInsert um_;
  sqlite::Statement insert_kernel_shape_;
  sqlite::Statement insert_memory_shape_;
  sqlite::Statement insert_allocation_;
  SharedRows<OpShape> shapes_;
  std::vector<std::uint32_t> recent_calls_;  // Recent correlation ids, each at the index id % size.
  std::uint64_t calls_without_callback_ = 0;
};

}  // namespace memtoll::agent
