#include "reports/tables/sum.hpp"

namespace memtoll::tables {
namespace {

enum class OpFilter : std::uint8_t { all, kernels, memory };

class GpuSum : public Sum {
 public:
  GpuSum(OpFilter filter, Unit unit) : Sum(unit), filter_(filter), sizes_(unit == Unit::megabytes) {}

  void add(const Trace& trace) override {
    trace.ops.for_each([&](const GpuOp& op) {
      const Shape& shape = trace.shape(op.shape);
      if (op.timed || sizes_) take(shape.kind, operation_name(trace, shape), op.bytes, op.end - op.start);
    });
    trace.um.for_each([&](const UmEvent& event) {
      const std::string_view name = migration_name(event.kind);
      if (!name.empty()) take(OpKind::copy, name, event.value, event.end - event.start);
    });
  }

 private:
  void take(OpKind kind, std::string_view name, std::uint64_t bytes, Ns duration) {
    const bool memory = kind == OpKind::copy || kind == OpKind::memset;
    if ((filter_ == OpFilter::memory && !memory) || (filter_ == OpFilter::kernels && kind != OpKind::kernel)) return;
    const char* category = memory ? "MEMORY_OPER" : kind == OpKind::kernel ? "CUDA_KERNEL" : "CUDA_GRAPH";
    count(filter_ == OpFilter::all ? category : "", name, sizes_ ? static_cast<std::int64_t>(bytes) : duration);
  }

  OpFilter filter_;
  bool sizes_;
};

}  // namespace

std::vector<Spec> gpu_sum_tables() {
  using enum Unit;
  constexpr std::string_view kNoMemoryWork = "Nothing was copied, set or migrated.";
  return {{.name = "cuda_gpu_sum",
           .old_name = "gpusum",
           .summary = "GPU time of kernels and memory operations, by name",
           .columns = Sum::columns(nanoseconds, "Instances", {"Category", "Operation"}),
           .needs = {Source::copies, Source::kernels},
           .if_empty = "The GPU did no work.",
           .make = maker<GpuSum>(OpFilter::all, nanoseconds)},
          {.name = "cuda_gpu_kern_sum",
           .old_name = "gpukernsum",
           .summary = "GPU time of kernels, by name",
           .columns = Sum::columns(nanoseconds, "Instances", {"Name"}),
           .needs = {Source::kernels},
           .if_empty = "No kernel ran, except in graphs that were traced whole.",
           .make = maker<GpuSum>(OpFilter::kernels, nanoseconds)},
          {.name = "cuda_gpu_mem_time_sum",
           .old_name = "gpumemtimesum",
           .summary = "GPU time of copies, memsets and migrations",
           .columns = Sum::columns(nanoseconds, "Count", {"Operation"}),
           .needs = {Source::copies},
           .if_empty = kNoMemoryWork,
           .make = maker<GpuSum>(OpFilter::memory, nanoseconds)},
          {.name = "cuda_gpu_mem_size_sum",
           .old_name = "gpumemsizesum",
           .summary = "Sizes of copies, memsets and migrations",
           .columns = Sum::columns(megabytes, "Count", {"Operation"}),
           .needs = {Source::copies},
           .if_empty = kNoMemoryWork,
           .make = maker<GpuSum>(OpFilter::memory, megabytes)}};
}

}  // namespace memtoll::tables
