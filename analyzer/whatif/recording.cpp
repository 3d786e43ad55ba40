#include "analyzer/whatif/recording.hpp"

#include <algorithm>

#include "analyzer/support/arithmetic.hpp"

namespace memtoll {
namespace {

// Queued operations follow each other this closely.
constexpr Ns kQueuedGap = 1500;
// The more of the recorded time is overhead, the less there is to save.
constexpr Estimate<double> kOverheadScale{1.4, 1.0, 0.6};

// Never takes out more than half: a faster host has less overhead than was measured.
Ns without(Ns time, Ns overhead) { return time - std::clamp<Ns>(time / 2, 0, overhead); }

Timing recorded_timing(const Step& step, const Overhead& overhead) {
  // A call that waited for the GPU paid its overhead meanwhile, so none of it lies in the time after the wait.
  const Ns exposed = step.hold == Hold::none ? overhead.in_call : std::max<Ns>(0, overhead.in_call - step.waited);
  Timing timing{.call = without(step.own(), exposed), .op = step.op_duration()};
  if (!step.has_op()) return timing;
  const Ns since_call = step.op_start - step.start - step.waited;
  const Ns since_ready = step.op_start - step.ready;
  // The recording shows whichever of the two held it up. The other gets its usual value.
  const bool queued =
      step.hold == Hold::none && step.ready > step.start && since_call > step.own() + 3 * kLaunchLatency;
  timing.latency = queued ? timing.call + kLaunchLatency : std::max<Ns>(0, without(since_call, exposed));
  timing.queued_gap = without(queued ? since_ready : std::min(since_ready, kQueuedGap), overhead.on_gpu);
  return timing;
}

}  // namespace

Recording::Recording(const Timeline& timeline, Outlook outlook) {
  const auto scaled = [&](Ns time) { return to_ns(static_cast<double>(time) * kOverheadScale[outlook]); };
  for (const Group& group : timeline.groups) {
    const Overhead overhead = overhead_of(group);
    overheads_.push_back({scaled(overhead.in_call), scaled(overhead.before_call), scaled(overhead.on_gpu)});
  }
}

inline Ns Recording::gap_before(const Step& step) {
  if (step.thread >= threads_.size()) threads_.resize(step.thread + 1);
  Ns from = threads_[step.thread].end;
  if (step.woken) {
    for_each_waker(step, threads_, [&](std::size_t other, bool returned) {
      from = std::max(from, returned ? threads_[other].end : threads_[other].start);
    });
  }
  threads_[step.thread] = {step.start, step.end};
  return step.start - from;
}

std::span<const Timing> Recording::timings(std::span<const Step> steps) {
  timings_.resize(steps.size());
  for (std::size_t at = 0; at < steps.size(); ++at) {
    const Step& step = steps[at];
    timings_[at] = recorded_timing(step, overheads_[step.group]);
    if (step.has_call) timings_[at].gap = without(gap_before(step), overheads_[step.group].before_call);
  }
  return timings_;
}

}  // namespace memtoll
