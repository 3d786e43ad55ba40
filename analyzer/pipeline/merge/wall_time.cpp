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

std::string name_of(const ProcessId& who) {
  if (who.rank) return "rank " + std::to_string(*who.rank);
  return who.pid ? "process " + std::to_string(*who.pid) : "one process";
}

JobProcess Clocks::add_process(const ProcessSummary& process) {
  const Facts& facts = process.facts;
  const Ns origin = origin_of(facts);
  JobProcess job_process{.rank = facts.number(fact::rank).value_or(kNone),
                         .pid = facts.number(fact::pid).value_or(kNone),
                         .lifetime = {origin + process.lifetime.start, origin + process.lifetime.end},
                         .active = {origin + process.active.start, origin + process.active.end},
                         .blocked = process.blocked,
                         .kernels = process.kernels,
                         .collective = process.collective,
                         .busy = process.busy};
  if (job_process.rank < 0) job_process.rank = kNone;
  // A rank whose host is unknown may have had a host to itself.
  const std::string host = facts.text(fact::host);
  const auto [known, added] =
      ids_.try_emplace(host.empty() ? '\n' + std::to_string(job_process.rank) : host, first_ranks_.size());
  if (added) first_ranks_.push_back(kNone);
  if (added && !host.empty()) ++hosts_;
  job_process.clock = known->second;
  if (job_process.ranked())
    first_ranks_[job_process.clock] = std::min(first_ranks_[job_process.clock], job_process.lifetime.start);
  return job_process;
}

void Clocks::align() {
  for (const Ns first : first_ranks_) earliest_ = std::min(earliest_, first);
  aligned_ = true;
}

Interval Clocks::shared(std::uint32_t clock, Interval span) const {
  const Ns ahead = aligned_ && first_ranks_[clock] != kNone ? first_ranks_[clock] - earliest_ : 0;
  return {span.start - ahead, span.end - ahead};
}

// The savings of processes that ran one after another add up. Concurrent processes are done when the last one is, so a
// process that ends before another saves nothing. The high estimate does count its saving, since the others may have
// been waiting for it.
std::vector<Saving> WallSavings::finish(std::size_t finding_count) {
  constexpr Ns kNever = -4 * kLongest;
  savings_.seal();
  std::vector<Saving> savings(finding_count);
  for (decltype(savings_)::Cursor next(savings_); !next.done();) {
    const std::uint32_t finding_id = next.peek().finding_id;
    Ns until = kNever, end = kNever, own_end = kNever, end_at_low = kNever, end_as_expected = kNever, high = 0;
    do {
      const ProcessSaving& part = next.peek();
      until = std::max(until, part.when.end);
      end = std::max(end, part.end);
      own_end = std::max(own_end, part.own_end);
      end_at_low = std::max(end_at_low, part.end - part.saving.low);
      end_as_expected = std::max(end_as_expected, part.own_end - part.saving.expected);
      high = std::max(high, part.saving.high);
      next.advance();
    } while (!next.done() && next.peek().finding_id == finding_id && next.peek().when.start < until);
    const Ns expected = own_end - end_as_expected;
    savings[finding_id] += {std::min(end - end_at_low, expected), expected, high};
  }
  return savings;
}

Ns covered_time(const Spool<JobProcess>& processes, const Clocks& clocks, Interval JobProcess::*span_of) {
  Sorter<Interval, By<&Interval::start>> spans(kItemsInMemory);
  processes.for_each(
      [&](const JobProcess& job_process) { spans.push(clocks.shared(job_process.clock, job_process.*span_of)); });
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
