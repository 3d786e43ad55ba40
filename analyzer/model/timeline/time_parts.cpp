#include "analyzer/model/timeline/time_parts.hpp"

#include <algorithm>

#include "analyzer/base/windows.hpp"

namespace memtoll {

TimePartsCounter::TimePartsCounter(Interval span, std::span<const Interval> windows, Ns longest_lead)
    : span_(span), windows_(windows), longest_lead_(longest_lead), idle_from_(span.start) {
  until_.fill(span.start);
}

void TimePartsCounter::add_work(TimePart kind, Interval work) {
  idle_until(work.start);
  for (auto level = static_cast<std::size_t>(kind); level < until_.size(); ++level) {
    covered_[level] += overlap(work, {until_[level], span_.end});
    until_[level] = std::max(until_[level], work.end);
  }
  idle_from_ = std::max(idle_from_, work.end);
}

void TimePartsCounter::add_wait(Ns end, Ns held) {
  if (end <= span_.start) return;
  idle_until(end);
  lost_lead_ = std::max(held, std::min(lost_lead_ + held, longest_lead_));
}

void TimePartsCounter::idle_until(Ns time) {
  const Interval gap{idle_from_, std::min(time, span_.end)};
  if (gap.end <= gap.start) return;
  idle_from_ = gap.end;
  const Ns idle = length_within(windows_, gap);
  const Ns after_wait = std::min(idle, lost_lead_);
  lost_lead_ -= after_wait;
  parts_[TimePart::not_recorded] += length(gap) - idle;
  parts_[TimePart::idle_after_wait] += after_wait;
  parts_[TimePart::idle_host] += idle - after_wait;
}

TimeParts TimePartsCounter::finish() {
  if (longest_lead_ == 0) lost_lead_ = 0;  // Outside a loop, no GPU work is left that could have begun sooner.
  idle_until(span_.end);
  parts_[TimePart::kernels] = covered_[0];
  parts_[TimePart::copies] = covered_[1] - covered_[0];
  parts_[TimePart::untimed] = covered_[2] - covered_[1];
  return parts_;
}

}  // namespace memtoll
