#include "analyzer/pipeline/merge/ranks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "analyzer/base/arithmetic.hpp"

namespace memtoll {
namespace {

// A delay counts from these shares of the median rank's active time. When a rank ends differs more by chance than how
// much it works, since that includes the start of CUDA.
constexpr double kLeastExtraWork = 0.05;
constexpr double kLeastLateness = 0.10;
constexpr Ns kLeastDelay = kMillisecond;

struct BusiestFirst {
  auto operator()(const JobProcess& member) const {
    return std::tuple(member.rank, -member.busy, member.pid, member.active.start, member.active.end, member.blocked,
                      member.kernels, member.collective);
  }
};

Ns busy(const JobProcess& member) { return member.busy; }
Ns haste(const JobProcess& member) { return -member.collective; }  // The last to reach a collective waits least in it.
Ns duration(const JobProcess& member) { return length(member.active); }
Ns ending(const JobProcess& member) { return member.active.end; }

constexpr std::pair<StragglerCause, Ns (*)(const JobProcess&)> kCauses[] = {
    {StragglerCause::copies, [](const JobProcess& member) { return member.blocked; }},
    {StragglerCause::kernels, [](const JobProcess& member) { return member.kernels; }},
    {StragglerCause::calls,
     [](const JobProcess& member) { return std::max<Ns>(member.busy - member.blocked - member.kernels, 0); }},
    {StragglerCause::host,
     [](const JobProcess& member) { return std::max<Ns>(duration(member) - member.busy - member.collective, 0); }}};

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

Ranks::Ranks(const Spool<JobProcess>& members, Clocks& clocks) : clocks_(clocks) {
  Sorter<JobProcess, BusiestFirst> sorted(kItemsInMemory);
  members.for_each([&](const JobProcess& member) {
    if (member.ranked()) sorted.push(member);
  });
  sorted.seal();
  bool one_job = true;
  JobProcess last;
  sorted.for_each([&](const JobProcess& member) {
    one_job = one_job && (member.rank != last.rank || member.clock == last.clock);
    if (member.rank != last.rank) numbers_.push(member.rank);
    last = member;
  });
  count_ = numbers_.size();
  if (!one_job) return;

  clocks.align();
  last = {};
  sorted.for_each([&](JobProcess member) {
    member.active = clocks.shared(member.clock, member.active);
    if (member.rank != last.rank && (member.busy > 0 || member.collective > 0)) working_.push(member);
    last = member;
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
  working_.for_each([&](const JobProcess& member) { values.push(measure(member)); });
  values.seal();
  decltype(values)::Cursor next(values);
  for (std::size_t before = (values.size() - 1) / 2; before > 0; --before) next.advance();
  return next.peek();
}

// Ranks that wait for each other end together, so the slow one shows only by its load. Ranks that do not wait end
// apart.
void Ranks::find_straggler() {
  const Ns usual_duration = median(duration), usual_end = median(ending);
  const auto least = [&](double part) { return std::max(to_ns(part * usual_duration), kLeastDelay); };
  bool all_collective = true;
  working_.for_each([&](const JobProcess& member) { all_collective = all_collective && member.collective > 0; });
  const Measure load = all_collective && -median(haste) >= least(kLeastExtraWork) ? haste : busy;
  const Ns usual_load = median(load);

  const auto by_load = [&](const JobProcess& member) -> Ns {
    const Ns extra = load(member) - usual_load;
    const Ns late = std::max(duration(member) - usual_duration, ending(member) - usual_end);
    return extra >= least(kLeastExtraWork) && late > -extra / 2 ? extra : 0;  // Nobody waits for one that ends early.
  };
  const auto delay_of = [&](const JobProcess& member) {
    const Ns late = std::min(duration(member) - usual_duration, ending(member) - usual_end);
    return std::max(by_load(member), late >= least(kLeastLateness) ? late : 0);
  };
  Straggler straggler;
  working_.for_each([&](const JobProcess& member) {
    if (delay_of(member) <= straggler.delay) return;
    straggler.delay = delay_of(member);
    slowest_ = member;
  });
  if (straggler.delay == 0) return;

  straggler.who = slowest_.who();
  working_.for_each([&](const JobProcess& member) {
    if (member.rank != slowest_.rank && 2 * delay_of(member) >= straggler.delay) ++straggler.also_slow;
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

Ns Ranks::own_end(const JobProcess& member) const {
  const Ns end = clocks_.shared(member.clock, member.active).end;
  if (load_ == nullptr || !member.ranked()) return end;
  if (overlap(clocks_.shared(member.clock, member.lifetime), slowest_.active) == 0) return end;
  return std::min(end, slowest_.active.end - std::max<Ns>(load_(slowest_) - load_(member), 0));
}

}  // namespace memtoll
