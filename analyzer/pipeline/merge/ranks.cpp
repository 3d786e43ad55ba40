#include "analyzer/pipeline/merge/ranks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "analyzer/base/arithmetic.hpp"

namespace memtoll {
namespace {

// A rank counts as delayed once it is behind by these shares of the median rank's active time. A late end needs the
// larger share, because it includes CUDA's start-up and so varies more than the amount of work does.
constexpr double kLeastExtraWork = 0.05;
constexpr double kLeastLateness = 0.10;
constexpr Ns kLeastDelay = kMillisecond;

struct BusiestFirst {
  auto operator()(const JobProcess& process) const {
    return std::tuple(process.rank, -process.busy, process.pid, process.active.start, process.active.end,
                      process.blocked, process.kernels, process.collective);
  }
};

Ns busy(const JobProcess& process) { return process.busy; }
Ns negated_collective_time(const JobProcess& process) {
  return -process.collective;
}  // The slowest rank waits least in collectives.
Ns duration(const JobProcess& process) { return length(process.active); }
Ns ending(const JobProcess& process) { return process.active.end; }

constexpr std::pair<StragglerCause, Ns (*)(const JobProcess&)> kCauses[] = {
    {StragglerCause::copies, [](const JobProcess& process) { return process.blocked; }},
    {StragglerCause::kernels, [](const JobProcess& process) { return process.kernels; }},
    {StragglerCause::calls,
     [](const JobProcess& process) { return std::max<Ns>(process.busy - process.blocked - process.kernels, 0); }},
    {StragglerCause::host,
     [](const JobProcess& process) { return std::max<Ns>(duration(process) - process.busy - process.collective, 0); }}};

}  // namespace

void RankList::add(std::int64_t first, std::int64_t last) {
  constexpr std::size_t kMostRuns = 8;
  first = std::max(first, last_ + 1);
  if (first > last) return;
  count_ += last - first + 1;
  last_ = last;
  if (!cut_ && !shown_.empty() && shown_.back().second + 1 == first) {
    shown_.back().second = last;
  } else if (shown_.size() < kMostRuns) {
    shown_.emplace_back(first, last);
  } else {
    cut_ = true;
  }
}

std::string RankList::text() const {
  std::string text;
  for (const auto& [first, last] : shown_) {
    text += fmt::format("{}{}", text.empty() ? "" : ", ", first);
    if (last > first) text += fmt::format("-{}", last);
  }
  return cut_ ? text + ", ..." : text;
}

Ranks::Ranks(const Spool<JobProcess>& processes, Clocks& clocks) : clocks_(clocks) {
  Sorter<JobProcess, BusiestFirst> sorted(kItemsInMemory);
  processes.for_each([&](const JobProcess& process) {
    if (process.ranked()) sorted.push(process);
  });
  sorted.seal();
  bool one_job = true;
  JobProcess last;
  sorted.for_each([&](const JobProcess& process) {
    one_job = one_job && (process.rank != last.rank || process.clock == last.clock);
    if (process.rank != last.rank) numbers_.push(process.rank);
    last = process;
  });
  count_ = numbers_.size();
  if (!one_job) return;

  clocks.align();
  last = {};
  sorted.for_each([&](JobProcess process) {
    process.active = clocks.shared(process.clock, process.active);
    if (process.rank != last.rank && (process.busy > 0 || process.collective > 0)) working_.push(process);
    last = process;
  });
  compared_ = working_.size() > 1;
  if (compared_) find_straggler();
}

RankList Ranks::missing(std::int64_t size) const {
  RankList list;
  std::int64_t next = 0;
  numbers_.for_each([&](std::int64_t rank) {
    list.add(next, std::min(rank, size) - 1);
    next = rank + 1;
  });
  list.add(next, size - 1);
  return list;
}

Ns Ranks::median(Measure measure) const {
  Sorter<Ns, std::identity> values(kItemsInMemory);
  working_.for_each([&](const JobProcess& process) { values.push(measure(process)); });
  values.seal();
  decltype(values)::Cursor next(values);
  for (std::size_t before = (values.size() - 1) / 2; before > 0; --before) next.advance();
  return next.peek();
}

// Ranks that wait for each other end together, so the slow one shows only by having more work. Ranks that do not wait
// for each other end at different times. Both signs are checked.
void Ranks::find_straggler() {
  const Ns usual_duration = median(duration), usual_end = median(ending);
  const auto least = [&](double part) { return std::max(to_ns(part * usual_duration), kLeastDelay); };
  bool all_collective = true;
  working_.for_each([&](const JobProcess& process) { all_collective = all_collective && process.collective > 0; });
  const Measure load =
      all_collective && -median(negated_collective_time) >= least(kLeastExtraWork) ? negated_collective_time : busy;
  const Ns usual_load = median(load);

  const auto by_load = [&](const JobProcess& process) -> Ns {
    const Ns extra = load(process) - usual_load;
    const Ns late = std::max(duration(process) - usual_duration, ending(process) - usual_end);
    return extra >= least(kLeastExtraWork) && late > -extra / 2 ? extra : 0;  // Nobody waits for one that ends early.
  };
  const auto delay_of = [&](const JobProcess& process) {
    const Ns late = std::min(duration(process) - usual_duration, ending(process) - usual_end);
    return std::max(by_load(process), late >= least(kLeastLateness) ? late : 0);
  };
  Straggler straggler;
  working_.for_each([&](const JobProcess& process) {
    if (delay_of(process) <= straggler.delay) return;
    straggler.delay = delay_of(process);
    slowest_ = process;
  });
  if (straggler.delay == 0) return;

  straggler.who = slowest_.who();
  working_.for_each([&](const JobProcess& process) {
    if (process.rank != slowest_.rank && 2 * delay_of(process) >= straggler.delay) ++straggler.also_slow;
  });
  find_cause(straggler);
  if (by_load(slowest_) > 0) load_ = load;
  straggler_ = straggler;
}

void Ranks::find_cause(Straggler& straggler) const {
  for (const auto& [cause, measure] : kCauses) {
    const Ns own = measure(slowest_), typical = median(measure);
    if (cause != StragglerCause::copies && own - typical <= straggler.own - straggler.typical) continue;
    straggler.cause = cause;
    straggler.own = own;
    straggler.typical = typical;
  }
}

Ns Ranks::own_end(const JobProcess& process) const {
  const Ns end = clocks_.shared(process.clock, process.active).end;
  if (load_ == nullptr || !process.ranked()) return end;
  if (overlap(clocks_.shared(process.clock, process.lifetime), slowest_.active) == 0) return end;
  return std::min(end, slowest_.active.end - std::max<Ns>(load_(slowest_) - load_(process), 0));
}

}  // namespace memtoll
