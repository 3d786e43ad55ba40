#include "host/stretches.hpp"

#include <algorithm>

#include "process/intervals.hpp"

namespace memtoll::host {

// A change is taken to lie halfway between the samples on either side of it.
void Stretches::add(const agent::HostRecord& sample) {
  if (open_ && sample.end <= open_->end) return;  // The clock can step back.
  if (open_ && open_->state == sample.state && open_->cause == sample.cause && open_->stack == sample.stack) {
    open_->end = sample.end;
    return;
  }
  const Ns start = open_ ? open_->end + (sample.end - open_->end) / 2 : start_.value_or(sample.end);
  close(start);
  open_ = sample;
  queued_until_ = open_->start = std::min(start, sample.end);
}

void Stretches::close(Ns end) {
  if (open_) {
    open_->end = std::max(open_->end, end);
    open_->is_finished = true;
    if (open_->end > open_->start) agent::HostQueue::push(*open_);
  }
  open_.reset();
  start_.reset();
}

void Stretches::save(Ns time) {
  if (!open_ || time - queued_until_ < agent::kFlushPeriod || open_->end == queued_until_) return;
  agent::HostQueue::push(*open_);
  queued_until_ = open_->end;
}

}  // namespace memtoll::host
