#include "analyzer/pipeline/merge/wall_time.hpp"

#include <algorithm>

#include "analyzer/base/arithmetic.hpp"
#include "memtoll/facts.hpp"

namespace memtoll {

Ns origin_of(const Facts& facts) {
  return std::clamp<Ns>(facts.number(fact::time_origin_ns).value_or(0), 0, 8 * kLongest);
}

ProcessId JobProcess::who() const {
  const auto known = [](std::int64_t number) { return number == kNone ? std::nullopt : std::optional(number); };
  return {known(rank), known(pid)};
}

JobProcess Clocks::add_process(const ProcessSummary& process) {
  const Facts& facts = process.facts;
  const Ns origin = origin_of(facts);
  JobProcess member{.rank = facts.number(fact::rank).value_or(kNone),
                    .pid = facts.number(fact::pid).value_or(kNone),
                    .lifetime = {origin + process.lifetime.start, origin + process.lifetime.end},
                    .active = {origin + process.active.start, origin + process.active.end},
                    .blocked = process.blocked,
                    .kernels = process.kernels,
                    .collective = process.collective,
                    .busy = process.busy};
  if (member.rank < 0) member.rank = kNone;
  // A rank whose host is unknown may have had a host to itself.
  const std::string host = facts.text(fact::host);
  const auto [known, added] =
      ids_.try_emplace(host.empty() ? '\n' + std::to_string(member.rank) : host, first_ranks_.size());
  if (added) first_ranks_.push_back(kNone);
  if (added && !host.empty()) ++hosts_;
  member.clock = known->second;
  if (member.ranked()) first_ranks_[member.clock] = std::min(first_ranks_[member.clock], member.lifetime.start);
  return member;
}

void Clocks::align() {
  for (const Ns first : first_ranks_) earliest_ = std::min(earliest_, first);
  aligned_ = true;
}

Interval Clocks::shared(std::uint32_t clock, Interval span) const {
  const Ns ahead = aligned_ && first_ranks_[clock] != kNone ? first_ranks_[clock] - earliest_ : 0;
  return {span.start - ahead, span.end - ahead};
}

// Processes that ran in turn add up. Those that ran side by side are done when the last of them is, so one that is
// outlasted saves nothing. At the high end it does, since the others may have been waiting for it.
std::vector<Saving> WallSavings::finish(std::size_t subjects) {
  constexpr Ns kNever = -4 * kLongest;
  shares_.seal();
  std::vector<Saving> savings(subjects);
  for (decltype(shares_)::Cursor next(shares_); !next.done();) {
    const std::uint32_t subject = next.peek().subject;
    Ns until = kNever, end = kNever, own_end = kNever, end_at_low = kNever, end_as_expected = kNever, high = 0;
    do {
      const Share& share = next.peek();
      until = std::max(until, share.when.end);
      end = std::max(end, share.end);
      own_end = std::max(own_end, share.own_end);
      end_at_low = std::max(end_at_low, share.end - share.saving.low);
      end_as_expected = std::max(end_as_expected, share.own_end - share.saving.expected);
      high = std::max(high, share.saving.high);
      next.advance();
    } while (!next.done() && next.peek().subject == subject && next.peek().when.start < until);
    const Ns expected = own_end - end_as_expected;
    savings[subject] += {std::min(end - end_at_low, expected), expected, high};
  }
  return savings;
}

Ns covered_time(const Spool<JobProcess>& members, const Clocks& clocks, Interval JobProcess::*span_of) {
  Sorter<Interval, By<&Interval::start>> spans(kItemsInMemory);
  members.for_each([&](const JobProcess& member) { spans.push(clocks.shared(member.clock, member.*span_of)); });
  spans.seal();
  Ns covered = 0;
  Ns until = -kLongest;
  spans.for_each([&](Interval span) {
    accumulate(covered, overlap(span, {until, span.end}));
    until = std::max(until, span.end);
  });
  return covered;
}

}  // namespace memtoll
