#include "reports/tables/cells.hpp"

namespace memtoll::tables {
namespace {

struct Traffic {
  std::uint64_t address = 0;
  double to_gpu = 0;  // Exact up to 8 PiB.
  double to_host = 0;
  double moving = 0;
  double cpu_faults = 0;
  double gpu_faults = 0;

  void add(const Traffic& other) {
    to_gpu += other.to_gpu;
    to_host += other.to_host;
    moving += other.moving;
    cpu_faults += other.cpu_faults;
    gpu_faults += other.gpu_faults;
  }
};

std::optional<Traffic> traffic_of(const UmEvent& event) {
  const auto value = static_cast<double>(event.value);
  const auto duration = static_cast<double>(event.end - event.start);
  switch (event.kind) {
    case UmKind::htod:
      return Traffic{.address = event.address, .to_gpu = value, .moving = duration};
    case UmKind::dtoh:
      return Traffic{.address = event.address, .to_host = value, .moving = duration};
    case UmKind::cpu_fault:
      return Traffic{.address = event.address, .cpu_faults = 1};
    case UmKind::gpu_fault:
      return Traffic{.address = event.address, .gpu_faults = value};
    default:
      return std::nullopt;
  }
}

// A figure that no trace recorded is shown as unknown, not as 0.
class TrafficTable : public Builder {
 public:
  void add(const Trace& trace) final {
    migrations_ |= trace.source(Source::um_migrations).recorded();
    cpu_faults_ |= trace.source(Source::um_cpu_faults).recorded();
    gpu_faults_ |= trace.source(Source::um_gpu_faults).recorded();
    trace.um.for_each([&](const UmEvent& event) {
      if (const std::optional<Traffic> traffic = traffic_of(event)) take(*traffic);
    });
  }

 protected:
  virtual void take(const Traffic& traffic) = 0;

  Cells figures(const Traffic& traffic) const {
    const auto bytes = [&](double value) { return migrations_ || value > 0 ? megabytes(value) : Cell(); };
    const auto faults = [](bool recorded, double value) {
      return recorded || value > 0 ? Cell(Decimal{value, 0}) : Cell();
    };
    return {bytes(traffic.to_gpu), bytes(traffic.to_host), faults(cpu_faults_, traffic.cpu_faults),
            faults(gpu_faults_, traffic.gpu_faults)};
  }

 private:
  bool migrations_ = false;
  bool cpu_faults_ = false;
  bool gpu_faults_ = false;
};

class ByAddress : public TrafficTable {
 public:
  std::uint64_t seal() override {
    events_.seal();
    for (decltype(events_)::Cursor next(events_); !next.done();) {
      Traffic sum{.address = next.peek().address};
      for (; !next.done() && next.peek().address == sum.address; next.advance()) sum.add(next.peek());
      rows_.push(sum);
    }
    return seal_rows(rows_);
  }

  void rows(const RowVisitor& visit) const override {
    std::string address;
    visit_rows(rows_, visit, [&](const Traffic& row) {
      Cells cells = figures(row);
      cells.emplace(cells.begin(), address = hex(row.address));
      cells.push_back(
          megabytes_a_second(row.to_gpu + row.to_host, static_cast<Ns>(std::min<double>(row.moving, kMaxTime))));
      return cells;
    });
  }

 private:
  struct BusiestFirst {
    auto operator()(const Traffic& row) const {
      return std::pair(-row.to_gpu - row.to_host, -row.cpu_faults - row.gpu_faults);
    }
  };

  void take(const Traffic& traffic) override { events_.push(traffic); }

  Sorter<Traffic, By<&Traffic::address>> events_;
  Sorter<Traffic, BusiestFirst> rows_;
};

class Total : public TrafficTable {
 public:
  std::uint64_t seal() override { return lowest_ <= highest_ ? 1 : 0; }

  void rows(const RowVisitor& visit) const override {
    if (lowest_ > highest_) return;
    const std::string lowest = hex(lowest_);
    const std::string highest = hex(highest_);
    Cells cells = figures(sum_);
    cells.insert(cells.end(), {lowest, highest});
    visit(cells);
  }

 private:
  void take(const Traffic& traffic) override {
    sum_.add(traffic);
    lowest_ = std::min(lowest_, traffic.address);
    highest_ = std::max(highest_, traffic.address);
  }

  Traffic sum_;
  std::uint64_t lowest_ = UINT64_MAX;
  std::uint64_t highest_ = 0;
};

class CpuFaults : public Builder {
 public:
  void add(const Trace& trace) override {
    trace.um.for_each([&](const UmEvent& event) {
      if (event.kind == UmKind::cpu_fault) ++counts_[place(trace, event.value)];
    });
  }

  std::uint64_t seal() override {
    for (const auto& [place, count] : counts_) ranked_.emplace_back(count, place);
    std::ranges::stable_sort(ranked_, std::greater(), &decltype(ranked_)::value_type::first);
    return ranked_.size();
  }

  void rows(const RowVisitor& visit) const override {
    for (const auto& [count, place] : ranked_) {
      if (!visit({count, place})) return;
    }
  }

 private:
  static std::string place(const Trace& trace, std::uint64_t address) {
    const auto code = trace.code.find(address);
    if (code == trace.code.end() || code->second == 0) return hex(address);
    const std::string& function = trace.stack(code->second).front().function;
    return function.empty() ? hex(address) : function;
  }

  std::map<std::string, std::int64_t> counts_;
  std::vector<std::pair<std::int64_t, std::string_view>> ranked_;
};

}  // namespace

std::vector<Spec> unified_memory_tables() {
  constexpr std::string_view kNoTraffic = "No page of unified memory faulted or moved.";
  return {{.name = "um_sum",
           .old_name = "unifiedmemory",
           .summary = "Unified-memory migrations and faults, by address",
           .columns = {"Virtual Address", "HtoD Migration Size (MB)", "DtoH Migration Size (MB)", "CPU Page Faults",
                       "GPU Page Faults", "Migration Throughput (MB/s)"},
           .needs = {Source::um_migrations},
           .if_empty = kNoTraffic,
           .settings = {{"rows", kLongest}},
           .make = maker<ByAddress>()},
          {.name = "um_total_sum",
           .old_name = "unifiedmemorytotals",
           .summary = "Unified-memory migrations and faults, in all",
           .columns = {"Total HtoD Migration Size (MB)", "Total DtoH Migration Size (MB)", "Total CPU Page Faults",
                       "Total GPU PageFaults", "Minimum Virtual Address", "Maximum Virtual Address"},
           .needs = {Source::um_migrations},
           .if_empty = kNoTraffic,
           .make = maker<Total>()},
          {.name = "um_cpu_page_faults_sum",
           .old_name = "umcpupagefaults",
           .summary = "CPU faults on unified memory, by the code that made them",
           .columns = {"CPU Page Faults", "CPU Instruction Address"},
           .needs = {Source::um_cpu_faults},
           .if_empty = "The CPU did not fault on unified memory.",
           .make = maker<CpuFaults>()}};
}

}  // namespace memtoll::tables
