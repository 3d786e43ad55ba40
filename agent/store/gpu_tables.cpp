#include "store/gpu_tables.hpp"

#include <utility>

namespace memtoll::agent {

// With OR FAIL, SQLite keeps no journal for undoing half a statement.
GpuTables::GpuTables(sqlite::Database& database, Strings& strings, CallTables& calls, Ns origin,
                     std::function<void(std::uint64_t)> on_fault_code)
    : strings_(strings),
      calls_(calls),
      origin_(origin),
      on_fault_code_(std::move(on_fault_code)),
      ops_(database, "INSERT OR FAIL INTO raw_op", 5),
      um_(database, "INSERT OR FAIL INTO raw_um", 8),
      insert_kernel_shape_(database.prepare(
          "INSERT INTO raw_shape (id, kind, device, context, stream, graph, name, grid_x, grid_y, grid_z, block_x, "
          "block_y, block_z, registers, static_shared, dynamic_shared) VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)")),
      insert_memory_shape_(
          database.prepare("INSERT INTO raw_shape (id, kind, device, context, stream, graph, direction, src_kind, "
                           "dst_kind, src_device, dst_device) VALUES (?,?,?,?,?,?,?,?,?,?,?)")),
      insert_allocation_(database.prepare("INSERT INTO raw_allocation VALUES (?, ?, ?, ?, ?, ?, ?)")) {}

void GpuTables::add(const OpRecord& op) {
  const std::int64_t call = calls_.call_id(op.correlation);
  if (op.shape.kind == OpKind::copy) calls_.resolve_host_side(call, op.shape.direction);
  OpShape named = op.shape;
  if (op.name != nullptr) named.name = strings_.id(op.name);
  const std::int64_t shape = shapes_.id(named, [&](std::int64_t id) { insert_shape(id, named); });
  const bool timed = op.start > 0 && op.end >= op.start;
  ops_.add({call, timed ? op.start - origin_ : BulkInsert::kNull, timed ? op.end - op.start : BulkInsert::kNull, shape,
            cell(op.bytes)});
}

void GpuTables::insert_shape(std::int64_t id, const OpShape& shape) {
  if (shape.kind == OpKind::kernel || shape.kind == OpKind::graph) {
    insert_kernel_shape_.run(id, word(shape.kind), shape.device, shape.context, shape.stream, shape.graph, shape.name,
                             shape.grid[0], shape.grid[1], shape.grid[2], shape.block[0], shape.block[1],
                             shape.block[2], shape.registers, shape.static_shared, shape.dynamic_shared);
  } else {
    insert_memory_shape_.run(id, word(shape.kind), shape.device, shape.context, shape.stream, shape.graph,
                             word(shape.direction), word(shape.src), word(shape.dst), shape.src_device,
                             shape.dst_device);
  }
}

void GpuTables::add(const AllocationRecord& allocation) {
  insert_allocation_.run(allocation.time > 0 ? allocation.time - origin_ : 0, calls_.call_id(allocation.correlation),
                         allocation.released, word(allocation.kind), allocation.address, allocation.bytes,
                         allocation.device);
}

void GpuTables::add(const UmRecord& event) {
  um_.add({static_cast<std::int64_t>(event.kind), event.start > 0 ? event.start - origin_ : BulkInsert::kNull,
           event.duration, cell(event.address), cell(event.value), event.src, event.dst, event.flags});
  if (event.kind == UmKind::cpu_fault) on_fault_code_(event.value);
}

// A runtime call and the driver call inside it share an id. The outer one is kept, whichever comes first.
void GpuTables::add(const CallRecord& call) {
  constexpr std::size_t kRecentCalls = 4096;
  recent_calls_.resize(kRecentCalls);
  const bool seen = std::exchange(recent_calls_[call.correlation % kRecentCalls], call.correlation) == call.correlation;
  if (!seen) ++calls_without_callback_;
  if (!seen || !call.api->traits.driver) calls_.add(call);
}

void GpuTables::flush() {
  calls_.flush();
  ops_.flush();
  um_.flush();
}

}  // namespace memtoll::agent
