#include "analyzer/trace/events.hpp"
#include "reports/tables/sum.hpp"

namespace memtoll::tables {
namespace {

class NvtxSum : public Sum {
 public:
  NvtxSum() : Sum(Unit::nanoseconds) {}

  void add(const Trace& trace) override {
    trace.ranges.for_each([&](const Range& range) {
      if (range.kind != RangeKind::mark)
        count(range_style(range.kind), range_name(trace, range), range.end - range.start);
    });
  }
};

// A range's projection runs from the start of the first GPU operation that its thread began inside it to the end of
// the last.
class Projection : public Builder {
 public:
  void add(const Trace& trace) override {
    Sorter<Range, OutermostFirst> ranges;
    trace.ranges.for_each([&](const Range& range) { ranges.push(range); });
    ranges.seal();
    decltype(ranges)::Cursor next(ranges);
    std::unordered_map<std::uint32_t, std::vector<Open>> threads;
    const auto open_until = [&](Ns time) {
      for (; !next.done() && next.peek().start <= time; next.advance())
        open(trace, threads[next.peek().thread], next.peek());
    };
    for_each_event(trace, [&](const Event& event) {
      if (!event.has_call() || !event.has_op() || !event.op.has_usable_times()) return;
      open_until(event.call.start);
      for (Open& around : close_until(trace, threads[event.call.thread], event.call.start)) {
        around.gpu = {std::min(around.gpu.start, event.op.start), std::max(around.gpu.end, event.op.end)};
        ++around.tally.ops;
      }
    });
    open_until(kMaxTime);
    for (auto& [thread, still_open] : threads) close_until(trace, still_open, kMaxTime);
  }

  std::uint64_t seal() override {
    projected_.seal();
    ranked_ = groups_.ranked([&](std::size_t group) { return projected_.of(group).total; });
    return ranked_.size();
  }

  void rows(const RowVisitor& visit) const override {
    for (const auto& [key, group] : ranked_) {
      const Statistics summary = projected_.of(group);
      const Tally& tally = tallies_[group];
      Cells cells{key->first, range_style(key->second), amount(summary.total, Unit::nanoseconds),
                  amount(tally.time, Unit::nanoseconds), summary.count};
      append_spread(cells, summary, Unit::nanoseconds);
      cells.emplace_back(tally.ops);
      for (const std::int64_t sum : {tally.ops, tally.level, tally.children})
        cells.emplace_back(Decimal{1.0L * sum / summary.count, 1});
      if (!visit(cells)) return;
    }
  }

 private:
  using Key = std::pair<std::string, RangeKind>;
  struct Tally {
    long double time = 0;
    std::int64_t ops = 0;
    std::int64_t level = 0;
    std::int64_t children = 0;
  };
  struct Open {
    Range range;
    Tally tally;
    Interval gpu{kMaxTime, -kMaxTime};
  };
  struct OutermostFirst {
    auto operator()(const Range& range) const { return std::pair(range.start, -range.end); }
  };

  void open(const Trace& trace, std::vector<Open>& thread, const Range& range) {
    constexpr std::size_t kDeepest = 1024;
    if (range.kind == RangeKind::mark || close_until(trace, thread, range.start).size() == kDeepest) return;
    Open next{range};
    const auto nests = [](const Open& each) { return each.range.kind == RangeKind::push_pop; };
    if (const auto parent = std::find_if(thread.rbegin(), thread.rend(), nests);
        nests(next) && parent != thread.rend()) {
      next.tally.level = parent->tally.level + 1;
      ++parent->tally.children;
    }
    thread.push_back(next);
  }

  std::vector<Open>& close_until(const Trace& trace, std::vector<Open>& thread, Ns time) {
    const auto over = [&](const Open& each) { return each.range.end <= time; };
    for (const Open& each : thread) {
      if (over(each) && each.tally.ops > 0) record(trace, each);
    }
    std::erase_if(thread, over);
    return thread;
  }

  void record(const Trace& trace, const Open& closed) {
    const std::size_t group = groups_.of({range_name(trace, closed.range), closed.range.kind});
    if (group == tallies_.size()) tallies_.emplace_back();
    projected_.add(group, closed.gpu.end - closed.gpu.start);
    Tally& sum = tallies_[group];
    sum.time += closed.range.end - closed.range.start;
    sum.ops += closed.tally.ops;
    sum.level += closed.tally.level;
    sum.children += closed.tally.children;
  }

  Groups<Key> groups_;
  Distributions projected_;
  std::vector<Tally> tallies_;
  std::vector<std::pair<const Key*, std::size_t>> ranked_;
};

}  // namespace

std::vector<Spec> nvtx_tables() {
  std::vector<std::string> columns{"Range", "Style", "Total Proj Time (ns)", "Total Range Time (ns)",
                                   "Range Instances"};
  append_spread(columns, "Proj ", Unit::nanoseconds);
  columns.insert(columns.end(), {"Total GPU Ops", "Avg GPU Ops", "Avg Range Lvl", "Avg Num Child"});
  return {{.name = "nvtx_sum",
           .old_name = "nvtxsum",
           .summary = "Host time in NVTX ranges, by name",
           .columns = Sum::columns(Unit::nanoseconds, "Instances", {"Style", "Range"}),
           .needs = {Source::nvtx},
           .if_empty = "The program marked no range.",
           .make = maker<NvtxSum>()},
          {.name = "nvtx_gpu_proj_sum",
           .summary = "GPU time of the work begun in NVTX ranges, by name",
           .columns = columns,
           .needs = {Source::nvtx, Source::api_calls, Source::kernels},
           .if_empty = "No GPU work was begun inside a range.",
           .make = maker<Projection>()}};
}

}  // namespace memtoll::tables
