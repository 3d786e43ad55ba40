#pragma once
#include <array>
#include <span>

#include "analyzer/findings/time_use.hpp"

namespace memtoll {

// Divides a span of time by what the GPUs did. Work and waits must come in the order of their start.
class TimePartsCounter {
 public:
  // `windows` says when the recorder was on, and is empty if it always was. A host that never waited could be ahead of
  // the GPU by at most `longest_lead`, which is 0 outside a loop.
  TimePartsCounter(Interval span, std::span<const Interval> windows, Ns longest_lead);

  void add_work(TimePart kind, Interval work);  // `kind` is kernels, copies or untimed.
  void add_wait(Ns end, Ns held);               // A call held the host for this long, until the GPU was done.
  TimeParts finish();

 private:
  void idle_until(Ns time);

  Interval span_;
  std::span<const Interval> windows_;
  Ns longest_lead_;
  // For each kind of work: how far that kind and the kinds before it reach, and how much time they cover together.
  std::array<Ns, 3> until_{};
  std::array<Ns, 3> covered_{};
  Ns idle_from_;
  Ns lost_lead_ = 0;  // How much of the coming idle time the host's waits account for.
  TimeParts parts_;
};

}  // namespace memtoll
