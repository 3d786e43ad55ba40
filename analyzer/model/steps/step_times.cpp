#include "analyzer/model/steps/step_times.hpp"

#include <algorithm>

#include "analyzer/base/histogram.hpp"
#include "analyzer/base/windows.hpp"

namespace memtoll::steps {
namespace {

constexpr std::uint64_t kMostStepTimes = 512;
// Warm-up ends when this many steps in a row have had a normal length.
constexpr std::uint64_t kNormalInARow = 4;

struct Step {
  Ns issued = 0;  // When the host began it.
  Interval span;
  Ns time = 0;  // The span's length, without pauses in the recording.
  Ns kernel_time = 0;
};

using Steps = Spool<Step>;
using StepsByTime = Sorter<Step, By<&Step::time>>;
constexpr std::size_t kStepsInMemory = 1 << 15;

// Gives each step its span. Steps without calls are dropped at the two ends of the loop.
class StepTimer {
 public:
  explicit StepTimer(std::span<const Interval> windows) : windows_(windows) {}

  void begin_step(Ns issued) {
    if (current_) place_current();
    current_ = {.issued = issued, .earlier_work_ends = work_ends_};
  }

  void add(const Entry& entry) {
    if (!current_) return;  // It comes before the first step.
    current_->has_calls = true;
    if (entry.kernel_start != kNoKernel) accumulate(current_->kernel_time, to_ns(entry.gpu_time));
    current_->first_kernel = std::min(current_->first_kernel, entry.kernel_start);
    work_ends_ = std::max(work_ends_, entry.end);
  }

  Steps finish(Ns host_end) {
    if (current_) place_current();
    if (placed_) close(std::max(work_ends_, host_end));
    return std::move(steps_);
  }

 private:
  struct Current {
    Ns issued = 0;
    Ns earlier_work_ends = 0;
    Ns first_kernel = kNoKernel;
    Ns kernel_time = 0;
    bool has_calls = false;
  };

  // Where the host is ahead, a step begins when the earlier work ends, or when its own first kernel overtakes that.
  void place_current() {
    if (!placed_ && !current_->has_calls) return;
    Ns start = std::max(current_->issued, std::min(current_->earlier_work_ends, current_->first_kernel));
    if (placed_) start = close(start);
    placed_ = {.issued = current_->issued, .span = {start, start}, .kernel_time = current_->kernel_time};
  }

  Ns close(Ns end) {
    Step& step = *placed_;
    step.span.end = std::max(end, step.span.start);
    step.time = length_within(windows_, step.span);
    steps_.push(step);
    return step.span.end;
  }

  std::span<const Interval> windows_;
  Steps steps_{kStepsInMemory};
  std::optional<Current> current_;
  std::optional<Step> placed_;  // The step whose start is known, and whose end is not.
  Ns work_ends_ = -kMaxTime;
};

Steps steps_of(const Sequence& sequence, const Cut& cut, std::span<const Interval> windows) {
  StepTimer timer(windows);
  Spool<Ns>::Cursor start(cut.starts, 0, cut.starts.size());
  sequence.walk(cut.first_entry, [&](std::uint64_t, const Entry& entry) {
    if (entry.time >= cut.end) return false;
    for (; !start.done() && start.peek() <= entry.time; start.advance()) timer.begin_step(start.peek());
    timer.add(entry);
    return true;
  });
  return timer.finish(start.done() ? cut.host_end : start.peek());
}

// The first steps compile, load kernels and fill caches, which takes the host's time. They count as warm-up up to the
// last one that is far slower than the steps of the loop's later half. Steps with longer kernels only do more work.
std::uint64_t warm_up_steps(const Steps& steps) {
  constexpr Ns kGiant = 10;  // A step this many times over the limit is warm-up even after normal ones.
  if (steps.size() < kFewestSteps) return 0;
  const std::uint64_t half = steps.size() / 2,
                      most = std::min<std::uint64_t>(half, std::max<std::size_t>(5, steps.size() / 12));
  Histogram times, kernel_times;
  for (Steps::Cursor step(steps, half, steps.size()); !step.done(); step.advance()) {
    times.add(step.peek().time);
    kernel_times.add(step.peek().kernel_time);
  }
  const Ns usual_kernels = kernel_times.quantile(0.5);
  // If the slow steps go on for long, they are a trend. The limit is then raised until only the worst are left.
  for (Ns slow = std::max({2 * times.quantile(0.5), times.quantile(0.95) * 5 / 4, Ns{1}});; slow *= 2) {
    std::uint64_t warm_up = 0, seen = 0;
    for (Steps::Cursor step(steps, 0, std::min(half, most + kNormalInARow)); !step.done(); step.advance()) {
      const Ns time = step.peek().time - std::max<Ns>(0, step.peek().kernel_time - usual_kernels);
      if (time / (++seen > warm_up + kNormalInARow ? kGiant : 1) > slow) warm_up = seen;
    }
    if (warm_up <= most) return warm_up;
  }
}

// Visits the time from each of the rhythm's anchors in the loop to the next, and the number of calls in that time.
// Returns the time of the first anchor.
template <class Visit>
std::optional<Ns> for_each_gap(const Sequence& sequence, std::uint64_t first_entry, const Loop& loop,
                               const Rhythm& rhythm, Visit visit) {
  std::optional<Ns> first;
  Ns now = loop.start, previous = 0;
  std::uint64_t calls = 0;
  sequence.walk(first_entry, [&](std::uint64_t, const Entry& entry) {
    if (entry.time < loop.issued.start || entry.time >= loop.issued.end) return entry.time < loop.issued.end;
    now = std::max(now, entry.reached());
    if (sequence.signatures[entry.signature].action != Action::other) ++calls;
    if (!entry.has(rhythm.anchor)) return true;
    if (first) visit(now - previous, calls);
    first = first.value_or(now);
    previous = now;
    calls = 0;
    return true;
  });
  return first;
}

}  // namespace

std::optional<Loop> time_steps(const Sequence& sequence, const Cut& cut, std::span<const Interval> windows) {
  const Steps steps = steps_of(sequence, cut, windows);
  if (steps.empty()) return std::nullopt;
  Steps::Cursor step(steps, warm_up_steps(steps), steps.size());
  Loop loop;
  loop.start = step.peek().span.start;
  loop.issued = {step.peek().issued, cut.end};
  StepsByTime by_time;
  loop.steps_in_each = (steps.size() + kMostStepTimes - 1) / kMostStepTimes;
  for (Ns sum = 0; !step.done(); step.advance()) {
    by_time.push(step.peek());
    loop.longest_step = std::max(loop.longest_step, step.peek().time);
    loop.duration = step.peek().span.end - loop.start;
    loop.paused += length(step.peek().span) - step.peek().time;
    const std::uint64_t earlier = loop.steps++ % loop.steps_in_each;
    sum = (earlier == 0 ? 0 : sum) + step.peek().time;
    if (earlier == 0) loop.step_times.emplace_back();
    loop.step_times.back() = sum / static_cast<Ns>(earlier + 1);
  }
  by_time.seal();
  StepsByTime::Cursor median(by_time);
  for (std::uint64_t skipped = 0; skipped < loop.steps / 2; ++skipped) median.advance();
  loop.median_step = median.peek().time;
  loop.typical_step = median.peek().span;
  return loop;
}

LoopLevel time_inner_steps(const Sequence& sequence, std::uint64_t first_entry, const Loop& loop,
                           std::uint64_t outer_steps, const Rhythm& inner) {
  Histogram gaps;
  const std::optional<Ns> first =
      for_each_gap(sequence, first_entry, loop, inner, [&](Ns time, std::uint64_t) { gaps.add(time); });
  if (gaps.count() <= outer_steps) return {};
  LoopLevel level{.steps = gaps.count() + 1, .median_step = gaps.quantile(0.5), .start = first.value_or(0)};
  // The longest gaps also hold the rest of an outer step. The inner step in each of them gets the median time.
  const Ns longest = gaps.quantile(1 - share(outer_steps - 1, gaps.count())) * 21 / 20;
  level.duration = level.median_step;
  for_each_gap(sequence, first_entry, loop, inner, [&](Ns time, std::uint64_t calls) {
    accumulate(level.duration, time <= longest && calls <= inner.longest_usual_gap ? time : level.median_step);
  });
  level.duration = std::min(level.duration, loop.duration);
  level.start = std::max(loop.start, std::min(level.start, loop.span().end - level.duration));
  return level;
}

}  // namespace memtoll::steps
