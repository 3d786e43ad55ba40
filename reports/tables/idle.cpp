// When a GPU did little or nothing for a process, between its first operation there and its last.
#include "reports/tables/cells.hpp"

namespace memtoll::tables {
namespace {

struct Work {
  std::int32_t device;
  std::uint32_t context;
  Interval time;
};
struct ByDeviceAndStart {
  auto operator()(const Work& work) const { return std::pair(work.device, work.time.start); }
};

struct Stretch {
  std::int64_t pid = 0;
  std::int32_t device = 0;
  std::uint32_t context = 0;
  Ns start = 0;
  Ns duration = 0;
  Ns busy = 0;
  Ns idle = 0;
};

// Cuts each GPU's time into stretches that are all busy or all idle. Time in which nothing was recorded is neither.
class IdleTable : public Builder {
 public:
  void add(const Trace& trace) final {
    Sorter<Work, ByDeviceAndStart> work;
    std::map<std::int32_t, Ns> ends;
    const auto note = [&](const Work& each) {
      work.push(each);
      Ns& end = ends.try_emplace(each.device, each.time.end).first->second;
      end = std::max(end, each.time.end);
    };
    trace.ops.for_each([&](const GpuOp& op) {
      if (op.has_usable_times())
        note({trace.shape(op.shape).device, trace.shape(op.shape).context, {op.start, op.end}});
    });
    trace.um.for_each([&](const UmEvent& event) {
      if (!migration_name(event.kind).empty()) note({gpu_of(event), 0, {event.start, event.end}});
    });
    work.seal();
    std::vector<Interval> windows = trace.windows;
    if (windows.empty()) windows = {{-kMaxTime, kMaxTime}};
    std::ranges::sort(windows, {}, &Interval::start);
    for (decltype(work)::Cursor next(work); !next.done();)
      sweep(next, pid_of(trace), ends[next.peek().device], windows);
  }

  std::uint64_t seal() final { return seal_rows(rows_); }

 protected:
  virtual void begin(Interval /*whole*/) {}
  virtual void take(const Stretch& stretch) = 0;
  virtual void end() {}

  void list(const Stretch& stretch) { rows_.push(stretch); }

  void visit_listed(const RowVisitor& visit, bool with_use) const {
    std::int64_t number = 0;
    visit_rows(rows_, visit, [&](const Stretch& row) {
      Cells cells{++number};
      if (with_use) cells.push_back(percent(row.busy, row.busy + row.idle));
      cells.insert(cells.end(), {row.duration, row.start, unless_zero(row.pid), row.device, unless_zero(row.context)});
      return cells;
    });
  }

 private:
  void sweep(Sorter<Work, ByDeviceAndStart>::Cursor& next, std::int64_t pid, Ns last,
             const std::vector<Interval>& windows) {
    const std::int32_t device = next.peek().device;
    std::uint32_t context = 0;
    Ns now = next.peek().time.start;
    auto window = windows.begin();
    begin({now, last});
    for (; !next.done() && next.peek().device == device; next.advance()) {
      const Interval time = next.peek().time;
      if (next.peek().context != 0) context = next.peek().context;
      for (; window != windows.end() && now < time.start; ++window) {
        const Ns from = std::max(now, window->start);
        const Ns to = std::min(time.start, window->end);
        if (from < to)
          take({.pid = pid,
                .device = device,
                .context = context,
                .start = from,
                .duration = to - from,
                .idle = to - from});
        now = std::max(now, to);
        if (window->end > time.start) break;
      }
      now = std::max(now, time.start);
      if (time.end > now)
        take({.pid = pid,
              .device = device,
              .context = context,
              .start = now,
              .duration = time.end - now,
              .busy = time.end - now});
      now = std::max(now, time.end);
    }
    end();
  }

  Sorter<Stretch, LongestFirst> rows_;
};

class Gaps : public IdleTable {
 public:
  explicit Gaps(const Settings& settings) : longer_than_(settings.at("gap") * kMillisecond) {}

  void rows(const RowVisitor& visit) const override { visit_listed(visit, false); }

 private:
  void take(const Stretch& stretch) override {
    if (stretch.idle > longer_than_) list(stretch);
  }

  Ns longer_than_;
};

class Utilization : public IdleTable {
 public:
  explicit Utilization(const Settings& settings)
      : threshold_(settings.at("threshold")),
        chunks_(std::clamp<std::int64_t>(settings.at("chunks"), 1, kMostChunks)) {}

  void rows(const RowVisitor& visit) const override { visit_listed(visit, true); }

 private:
  static constexpr std::int64_t kMostChunks = 100'000;

  void begin(Interval whole) override {
    whole_ = whole;
    length_ = std::max<Ns>(1, (whole.end - whole.start + chunks_ - 1) / chunks_);
    parts_.assign(static_cast<std::size_t>(chunks_), {});
  }

  void take(const Stretch& stretch) override {
    const Ns stop = stretch.start + stretch.duration;
    for (Ns at = stretch.start, to = 0; at < stop; at = to) {
      const Ns index = (at - whole_.start) / length_;
      const Ns start = whole_.start + index * length_;
      to = std::min(stop, start + length_);
      Stretch& part = parts_[static_cast<std::size_t>(index)];
      part = {stretch.pid, stretch.device, stretch.context, start, std::min(length_, whole_.end - start),
              part.busy,   part.idle};
      (stretch.busy > 0 ? part.busy : part.idle) += to - at;
    }
  }

  // Neighbours below the threshold become one row.
  void end() override {
    std::optional<Stretch> low;
    parts_.emplace_back();
    for (const Stretch& part : parts_) {
      if (100.0L * part.busy >= 1.0L * threshold_ * (part.busy + part.idle)) {
        if (low) list(*low);
        low.reset();
      } else if (low) {
        low->duration += part.duration;
        low->busy += part.busy;
        low->idle += part.idle;
      } else {
        low = part;
      }
    }
  }

  std::int64_t threshold_;
  std::int64_t chunks_;
  Interval whole_;
  Ns length_ = 1;
  std::vector<Stretch> parts_;
};

}  // namespace

std::vector<Spec> idle_tables() {
  return {{.name = "gpu_gaps",
           .old_name = "gpu-starvation",
           .summary = "The longest times in which a GPU did nothing",
           .columns = {"Row#", "Duration (ns)", "Start (ns)", "PID", "Device ID", "Context ID"},
           .needs = {Source::copies, Source::kernels},
           .if_empty = "No GPU paused for that long between two operations. gpu_gaps:gap=10 lists pauses above 10 ms.",
           .settings = {{"rows", kLongest}, {"gap", 500}},
           .make = [](const Settings& settings) { return std::make_unique<Gaps>(settings); }},
          {.name = "gpu_time_util",
           .old_name = "gpu-low-utilization",
           .summary = "The longest times in which a GPU was mostly idle",
           .columns = {"Row#", "In-Use (%)", "Duration (ns)", "Start (ns)", "PID", "Device ID", "Context ID"},
           .needs = {Source::copies, Source::kernels},
           .if_empty = "No GPU's use fell below the threshold between its first operation and its last.",
           .settings = {{"rows", kLongest}, {"threshold", 50}, {"chunks", 30}},
           .make = [](const Settings& settings) { return std::make_unique<Utilization>(settings); }}};
}

}  // namespace memtoll::tables
