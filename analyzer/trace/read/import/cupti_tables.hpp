// The CUPTI_ACTIVITY_KIND tables that Nsight Systems and nvprof both write, with small differences.
#pragma once
#include <string>

#include "analyzer/trace/read/id_map.hpp"
#include "analyzer/trace/read/import/import.hpp"
#include "analyzer/trace/read/sql/tables.hpp"

namespace memtoll::read {

// Nsight Systems packs a machine, a process and a thread into one number. nvprof has only one process, with the key 0.
inline ProcessKey process_of(std::uint64_t global_id) { return global_id >> 24U; }
inline std::uint32_t low_id(std::uint64_t global_id) { return global_id & 0xFFFFFFU; }

class CuptiTables {
 public:
  CuptiTables(Tables& tables, Import& import, Format format);

  const std::string& string(std::uint64_t id);  // Empty if there is none.
  MemoryKind memory_kind(Row& row, int column) const;

  // Reads copies, migrations, memsets, kernels and graphs, and the streams and events that calls waited for.
  void read_gpu_work();
  bool saw_migrations() const { return saw_migrations_; }

 private:
  // Fills in what is special to a table, from its own columns.
  using Describe = std::function<void(Row&, Trace&, Shape&, GpuOp&)>;

  void read_ops(std::string_view table, OpKind kind, std::string_view columns, const Describe& describe);
  void describe_copy(Row& row, Shape& shape, GpuOp& op) const;
  void describe_kernel(Row& row, Trace& trace, Shape& shape);
  bool add_migration(Row& row);
  void read_waits(std::string_view table);

  Tables& tables_;
  Import& import_;
  bool nsys_;
  bool saw_migrations_ = false;
  IdMap<std::string> strings_;
  std::map<std::pair<const Trace*, std::uint64_t>, NameId> kernel_names_;
};

}  // namespace memtoll::read
