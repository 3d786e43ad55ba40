#include "analyzer/trace/events.hpp"
#include "reports/tables/cells.hpp"
#include "reports/tables/distribution.hpp"

namespace memtoll::tables {
namespace {

// The parts of a kernel's time: in all (from the launch's start to the kernel's end), in the launch call, in the queue,
// and on the GPU.
enum Part : std::uint8_t { kTotal, kApi, kQueue, kKernel, kParts };

class KernelLaunches : public Builder {
 public:
  void add(const Trace& trace) override {
    for_each_event(trace, [&, pid = pid_of(trace)](const Event& event) {
      const Call& call = event.call;
      const GpuOp& op = event.op;
      const Shape& shape = trace.shape(op.shape);
      if (!event.has_call() || !event.has_op() || !op.has_usable_times() || shape.kind != OpKind::kernel) return;
      const std::size_t first = kParts * groups_.of({pid, call.thread, shape.device, *texts_.keep(trace.name(call.api)),
                                                     *texts_.keep(trace.name(shape.name))});
      times_.add(first + kTotal, std::max(op.end, call.end) - call.start);
      times_.add(first + kApi, call.end - call.start);
      if (op.start >= call.end) times_.add(first + kQueue, op.start - call.end);
      times_.add(first + kKernel, op.end - op.start);
    });
  }

  std::uint64_t seal() override {
    times_.seal();
    ranked_ = groups_.ranked([&](std::size_t group) { return part(group, kKernel).total; });
    return ranked_.size();
  }

  void rows(const RowVisitor& visit) const override {
    for (const auto& [key, group] : ranked_) {
      const auto& [pid, thread, device, api, kernel] = *key;
      Cells cells{unless_zero(pid), thread, device, part(group, kTotal).count, part(group, kQueue).count};
      for (const Part each : {kTotal, kApi, kQueue, kKernel})
        append_spread(cells, part(group, each), Unit::nanoseconds);
      cells.insert(cells.end(), {api, kernel});
      if (!visit(cells)) return;
    }
  }

 private:
  using Key = std::tuple<std::int64_t, std::int64_t, std::int64_t, std::string_view, std::string_view>;

  Statistics part(std::size_t group, Part which) const { return times_.of(kParts * group + which); }

  Texts texts_;
  Groups<Key> groups_;
  Distributions times_;
  std::vector<std::pair<const Key*, std::size_t>> ranked_;
};

}  // namespace

std::vector<Spec> kernel_launch_tables() {
  std::vector<std::string> columns{"PID", "TID", "DevId", "Count", "QCount"};
  for (const char* prefix : {"T", "A", "Q", "K"}) append_spread(columns, prefix, Unit::nanoseconds);
  columns.insert(columns.end(), {"API Name", "Kernel Name"});
  return {{.name = "cuda_kern_exec_sum",
           .old_name = "kernexecsum",
           .summary = "Launch, queue and run time of kernels",
           .columns = columns,
           .needs = {Source::kernels, Source::api_calls},
           .if_empty = "No kernel was recorded together with its launch.",
           .make = maker<KernelLaunches>()}};
}

}  // namespace memtoll::tables
