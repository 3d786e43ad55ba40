#include "analyzer/pipeline/diff/steps.hpp"

#include <algorithm>
#include <vector>

#include "analyzer/base/arithmetic.hpp"

namespace memtoll::diff {
namespace {

constexpr std::size_t kFewestToCut = 5;  // Among fewer steps, the longest is no outlier.
constexpr double kNoticeableCut = 0.01;

// Shortens the longest step to the second longest, and returns the time that this takes from the loop. One stall then
// decides nothing, while slow steps that come again keep their weight.
double cut_longest(const Loop& loop, std::vector<double>& steps) {
  if (steps.size() < kFewestToCut) return 0;
  const auto longest = std::ranges::max_element(steps);
  const double time = std::exchange(*longest, 0);
  *longest = std::ranges::max(steps);
  const auto each = static_cast<double>(loop.steps_in_each);
  const double left = static_cast<double>(loop.steps) - each * static_cast<double>(longest - steps.begin());
  return (time - *longest) * std::max(0.0, std::min(each, left));
}

// `work` is that of one step of this side, in steps of BEFORE.
std::vector<Sample> sample_steps(const Run& newest, double work, StepSide& side) {
  const std::vector<const Run*> runs = newest.with_repeats();
  const auto count = static_cast<double>(runs.size());
  std::vector<Sample> samples;
  for (const Run* run : runs) {
    const TimeUse& use = run->report.time;
    const Loop& loop = *run->loop();
    const Ns recorded = loop.recorded_time();
    Sample& sample = samples.emplace_back();
    sample.steps.assign(loop.step_times.begin(), loop.step_times.end());
    const double cut = cut_longest(loop, sample.steps), steps = static_cast<double>(loop.steps) * work;
    sample.time = std::max(1.0, static_cast<double>(recorded) - cut) / steps;
    sample.host_share = host_share_of(run->report, recorded);

    side.steps += loop.steps;
    if (cut > kNoticeableCut * static_cast<double>(recorded)) side.outlier = std::max(side.outlier, to_ns(cut));
    accumulate(side.start_up, to_ns(static_cast<double>(use.start_up) / count));
    accumulate(side.teardown, to_ns(static_cast<double>(use.teardown) / count));
    for (std::size_t part = 0; part < use.parts.times.size(); ++part)
      accumulate(side.parts.times[part], to_ns(static_cast<double>(use.parts.times[part]) / steps / count));
  }
  return samples;
}

}  // namespace

StepTiming compare_steps(const Run& before, const Run& after, const StepWork& work) {
  StepTiming timing{.work = work};
  timing.change =
      estimate_change(sample_steps(before, 1, timing.before), sample_steps(after, work.ratio, timing.after));
  return timing;
}

}  // namespace memtoll::diff
