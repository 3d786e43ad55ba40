// Copies and memsets that hold up the thread which makes them.
#include "analyzer/trace/events.hpp"
#include "memtoll/api.hpp"
#include "reports/tables/cells.hpp"

namespace memtoll::tables {
namespace {

using Blocks = bool (*)(const Shape&, const ApiTraits&);

bool pageable_async_copy(const Shape& shape, const ApiTraits& api) {
  return api.role == ApiRole::copy && api.async &&
         (shape.src == MemoryKind::pageable || shape.dst == MemoryKind::pageable);
}

// Between devices, even a synchronous copy returns at once.
bool synchronous_copy(const Shape& shape, const ApiTraits& api) {
  return api.role == ApiRole::copy && !api.async && shape.direction != Direction::dtod &&
         shape.direction != Direction::ptop;
}

// A memset of device memory also returns at once.
bool synchronous_memset(const Shape& shape, const ApiTraits& api) {
  return api.role == ApiRole::memset && !api.async &&
         (shape.dst == MemoryKind::pinned || shape.dst == MemoryKind::managed);
}

class Blocking : public Builder {
 public:
  Blocking(OpKind kind, Blocks blocks) : kind_(kind), blocks_(blocks) {}

  void add(const Trace& trace) override {
    for_each_event(trace, [&, pid = pid_of(trace)](const Event& event) {
      const GpuOp& op = event.op;
      const Shape& shape = trace.shape(op.shape);
      const std::string& api = trace.name(event.call.api);
      if (!event.has_op() || !op.timed || shape.kind != kind_ || !blocks_(shape, api_traits(api))) return;
      rows_.push({op.end - op.start, op.start, op.bytes, pid, texts_.keep(api), shape.device, shape.context,
                  shape.stream, shape.src, shape.dst});
    });
  }

  std::uint64_t seal() override { return seal_rows(rows_); }

  void rows(const RowVisitor& visit) const override {
    visit_rows(rows_, visit, [this](const Row& row) {
      Cells cells{row.duration, row.start};
      if (kind_ == OpKind::copy) cells.emplace_back(memory_name(row.src));
      cells.insert(cells.end(), {memory_name(row.dst), megabytes(row.bytes), unless_zero(row.pid), row.device,
                                 row.context, row.stream, *row.api});
      return cells;
    });
  }

 private:
  struct Row {
    Ns duration;
    Ns start;
    std::uint64_t bytes;
    std::int64_t pid;
    const std::string* api;
    std::int32_t device;
    std::uint32_t context;
    std::uint32_t stream;
    MemoryKind src;
    MemoryKind dst;
  };

  OpKind kind_;
  Blocks blocks_;
  Texts texts_;
  Sorter<Row, LongestFirst> rows_;
};

Spec spec_of(OpKind kind, Blocks blocks, Spec spec) {
  spec.columns = {"Duration (ns)", "Start (ns)", "Src Kind", "Dst Kind"};
  if (kind == OpKind::memset) spec.columns = {"Duration (ns)", "Start (ns)", "Memory Kind"};
  spec.columns.insert(spec.columns.end(), {"Bytes (MB)", "PID", "Device ID", "Context ID", "Stream ID", "API Name"});
  spec.needs = {Source::copies, Source::api_calls};
  spec.settings = {{"rows", kLongest}};
  spec.make = maker<Blocking>(kind, blocks);
  return spec;
}

}  // namespace

std::vector<Spec> blocking_tables() {
  return {spec_of(OpKind::copy, pageable_async_copy,
                  {.name = "cuda_memcpy_async",
                   .old_name = "cuda-async-memcpy",
                   .summary = "The longest asynchronous copies of pageable memory",
                   .if_empty = "No asynchronous copy used pageable memory."}),
          spec_of(OpKind::copy, synchronous_copy,
                  {.name = "cuda_memcpy_sync",
                   .old_name = "cuda-sync-memcpy",
                   .summary = "The longest synchronous copies to or from the host",
                   .if_empty = "No copy to or from the host was synchronous."}),
          spec_of(OpKind::memset, synchronous_memset,
                  {.name = "cuda_memset_sync",
                   .old_name = "cuda-sync-memset",
                   .summary = "The longest synchronous memsets of pinned or managed memory",
                   .if_empty = "No memset of pinned or managed memory was synchronous."})};
}

}  // namespace memtoll::tables
