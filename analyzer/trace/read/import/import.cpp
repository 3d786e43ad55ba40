#include "analyzer/trace/read/import/import.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzer/trace/read/import/nesting.hpp"
#include "analyzer/trace/read/read_error.hpp"
#include "memtoll/facts.hpp"
#include "memtoll/losses.hpp"

namespace memtoll::read {

void FirstTime::see(Ns time) {
  constexpr std::size_t kSampleSize = 64;
  if (floor_ != kNoTime) {
    if (time >= floor_) first_ = std::min(first_, time);
  } else if (time >= 0) {
    sample_.push_back(time);
    if (sample_.size() == kSampleSize) settle();
  }
}

Ns FirstTime::get() {
  if (floor_ == kNoTime && !sample_.empty()) settle();
  return first_;
}

void FirstTime::settle() {
  constexpr Ns kWeek = kSecond * 3600 * 24 * 7;
  std::ranges::sort(sample_);
  floor_ = std::max<Ns>(0, sample_[sample_.size() / 2] - kWeek);
  first_ = *std::ranges::lower_bound(sample_, floor_);
}

Trace& Import::trace(ProcessKey process) {
  const auto [entry, added] = traces_.try_emplace(process);
  if (added && traces_.size() > limit::kProcesses) {
    throw ReadError(fmt::format("holds more than {} processes, which is memtoll's limit.", limit::kProcesses));
  }
  entry->second.format = format_;
  return entry->second;
}

void Import::see(ProcessKey process, Ns time) {
  if (zero_ == Zero::first_record) first_[process].see(time);
}

void Import::add(ProcessKey process, const Call& call) {
  see(process, call.start);
  calls_.push({process, call});
}

void Import::add(ProcessKey process, const GpuOp& op) {
  if (op.start != 0 && op.end > op.start) see(process, op.start);
  ops_.push({process, op});
}

void Import::add(ProcessKey process, const Range& range) {
  trace(process);
  see(process, range.start);
  ranges_.push({process, range});
}

void Import::add(ProcessKey process, const UmEvent& event) {
  trace(process);
  see(process, event.start);
  um_.push({process, event});
}

void Import::add(ProcessKey process, const Allocation& allocation) {
  trace(process);
  see(process, allocation.time);
  allocations_.push({process, allocation});
}

// Walks the sorters once, a process at a time.
class Import::Delivery {
 public:
  explicit Delivery(const Import& import)
      : calls_(import.calls_),
        details_(import.details_),
        ops_(import.ops_),
        ranges_(import.ranges_),
        host_(import.host_),
        um_(import.um_),
        allocations_(import.allocations_) {}

  void fill(ProcessKey process, Ns origin, Trace& trace) {
    process_ = process;
    origin_ = origin;
    bad_rows_ = 0;
    latest_ = 0;
    Nesting nesting(trace);
    drain(calls_, [&](Call call) {
      if (call.api == 0 || !shift(call.start, call.end)) return false;
      nesting.add(call);
      return true;
    });
    nesting.seal();
    fill_calls(nesting, trace);
    fill_ops(nesting, trace);
    fill_rest(trace);
    trace.lose(loss::bad_rows, bad_rows_, "Times or sizes are out of range.");
    trace.facts.set(fact::last_seen_ns, latest_);
  }

 private:
  template <class Cursor>
  bool mine(Cursor& cursor) const {
    while (!cursor.done() && cursor.peek().process < process_) cursor.advance();
    return !cursor.done() && cursor.peek().process == process_;
  }

  template <class Cursor, class Take>
  void drain(Cursor& cursor, const Take& take) {
    for (; mine(cursor); cursor.advance()) bad_rows_ += take(cursor.peek().record) ? 0 : 1;
  }

  Ns shifted(Ns time) const { return time >= origin_ && time - origin_ <= kMaxTime ? time - origin_ : kNoTime; }

  bool shift(Ns& start, Ns& end) {
    start = shifted(start);
    end = shifted(end);
    if (!is_valid(start, end)) return false;
    latest_ = std::max(latest_, end);
    return true;
  }

  void fill_calls(const Nesting& nesting, Trace& trace) {
    nesting.for_each_call([&](Call call) {
      for (; mine(details_) && details_.peek().record.call <= call.id; details_.advance()) {
        const CallDetail& detail = details_.peek().record;
        if (detail.call != call.id) continue;
        if (detail.address != 0) call.address = detail.address;
        if (detail.amount != 0 && detail.amount <= kMaxBytes) call.amount = detail.amount;
        if (detail.stream != 0) call.stream = detail.stream;
      }
      add_if_valid(trace, call);
    });
  }

  void fill_ops(const Nesting& nesting, Trace& trace) {
    Nesting::Owners owners(nesting);
    drain(ops_, [&](GpuOp op) {
      op.call = owners.of(op.call);
      if (op.start == 0 && op.end == 0) op.start = kNoTime;  // This is how CUPTI marks an operation without times.
      shift(op.start, op.end);
      return add_if_valid(trace, op);
    });
  }

  void fill_rest(Trace& trace) {
    drain(um_, [&](UmEvent event) {
      if (event.end == 0) event.end = event.start;
      return shift(event.start, event.end) && add_if_valid(trace, event);
    });
    drain(allocations_, [&](Allocation allocation) {
      allocation.time = shifted(allocation.time);
      return add_if_valid(trace, allocation);
    });
    const Ns last_event = latest_;
    drain(ranges_, [&](Range range) {
      // A range may have been open before the recording began, or still be open when it ended.
      if (origin_ == 0 && is_valid(range.start) && range.end >= 0) range.start = std::max<Ns>(range.start, 0);
      if (range.end == kNoTime) range.end = std::max(range.start, origin_ + last_event);
      return shift(range.start, range.end) && add_if_valid(trace, range);
    });
    drain(host_, [&](HostStretch stretch) {
      stretch.start = shifted(std::max(stretch.start, origin_));
      stretch.end = shifted(stretch.end);
      if (is_valid(stretch.start, stretch.end) && stretch.end > stretch.start) trace.host.push(stretch);
      return true;  // What ended before the capture began is no loss.
    });
  }

  Ns origin_ = 0;
  ProcessKey process_ = 0;
  std::uint64_t bad_rows_ = 0;
  Ns latest_ = 0;
  decltype(Import::calls_)::Cursor calls_;
  decltype(Import::details_)::Cursor details_;
  decltype(Import::ops_)::Cursor ops_;
  decltype(Import::ranges_)::Cursor ranges_;
  decltype(Import::host_)::Cursor host_;
  decltype(Import::um_)::Cursor um_;
  decltype(Import::allocations_)::Cursor allocations_;
};

void Import::deliver(const TraceSink& sink) {
  calls_.seal();
  details_.seal();
  ops_.seal();
  ranges_.seal();
  host_.seal();
  um_.seal();
  allocations_.seal();
  Delivery delivery(*this);
  while (!traces_.empty()) {
    auto next = traces_.extract(traces_.begin());
    Trace& trace = next.mapped();
    const Ns origin = zero_ == Zero::own ? 0 : first_[next.key()].get();
    delivery.fill(next.key(), origin, trace);
    if (Ns since_1970 = 0; epoch_ && !__builtin_add_overflow(*epoch_, origin, &since_1970)) {
      trace.facts.set(fact::time_origin_ns, since_1970);
    }
    sink(std::move(trace));
  }
}

void set_collected(Trace& trace, Source source, bool collected, std::string_view detail) {
  trace.source(source) = {std::string(collected ? "" : reason::not_collected), std::string(collected ? "" : detail)};
}

}  // namespace memtoll::read
