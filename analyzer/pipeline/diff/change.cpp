#include "analyzer/pipeline/diff/change.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "analyzer/base/arithmetic.hpp"

namespace memtoll::diff {
namespace {

// How far two runs of one program are assumed to differ, in time whose pace the GPU sets and in time whose pace the
// host sets. docs/reference/diff.md says what these rest on.
constexpr double kGpuDrift = 0.02;
constexpr double kHostDrift = 0.2;
// The assumption counts for as much as this many repeated runs. Two runs can agree by luck, so it must not give way at
// once.
constexpr double kAssumedRepeats = 3;
// Neighbouring steps are alike, so the error comes from a few long batches of steps.
constexpr std::size_t kMostBatches = 8;

double squared(double value) { return value * value; }

// The chance that Student's t, with a whole number of degrees of freedom, lies within sqrt(freedom) tan(angle) of 0.
double chance_within(double angle, int freedom) {
  const bool odd = freedom % 2 == 1;
  double sum = 0, term = odd ? std::cos(angle) : 1;
  for (int power = odd ? 1 : 0; power <= freedom - 2; power += 2) {
    sum += term;
    term *= squared(std::cos(angle)) * (power + 1) / (power + 2);
  }
  return odd ? (angle + std::sin(angle) * sum) * 2 / std::numbers::pi : std::sin(angle) * sum;
}

// The half width of a 95% interval, in standard errors. Several comparisons share the other 5% (Bonferroni).
double student_t(double freedom, std::size_t comparisons = 1) {
  constexpr int kHalvings = 40;
  const double confidence = 1 - 0.05 / static_cast<double>(comparisons);
  double low = 0, high = std::numbers::pi / 2;
  for (int halving = 0; halving < kHalvings; ++halving) {
    const double middle = (low + high) / 2;
    (chance_within(middle, static_cast<int>(freedom)) < confidence ? low : high) = middle;
  }
  return std::sqrt(freedom) * std::tan(high);
}

template <class Value>
double mean_over(const std::vector<Sample>& samples, Value value) {
  double sum = 0;
  for (const Sample& sample : samples) sum += value(sample);
  return sum / static_cast<double>(samples.size());
}

// The mean step of one batch, over that of the whole run.
double relative_batch(const Sample& sample, std::size_t batch, std::size_t batches) {
  const auto mean = [&](std::size_t first, std::size_t end) {
    const double* steps = sample.steps.data();
    return std::accumulate(steps + first, steps + end, 0.0) / static_cast<double>(end - first);
  };
  const std::size_t count = sample.steps.size();
  return share(mean(batch * count / batches, (batch + 1) * count / batches), mean(0, count));
}

// The half width that the scatter of the steps causes. Each batch is compared with the same batch of the other side, so
// that a pattern which both have, such as steps that grow, does not count as scatter.
double sampling_error(const std::vector<Sample>& before, const std::vector<Sample>& after) {
  std::size_t batches = kMostBatches;
  for (const auto* side : {&before, &after}) {
    for (const Sample& sample : *side) batches = std::min(batches, sample.steps.size());
  }
  if (batches < 2) return 0;
  double squares = 0;
  for (std::size_t batch = 0; batch < batches; ++batch) {
    const auto relative = [&](const Sample& sample) { return relative_batch(sample, batch, batches); };
    squares += squared(mean_over(after, relative) - mean_over(before, relative));
  }
  const auto count = static_cast<double>(batches);
  return student_t(count - 1) * std::sqrt(squares / (count - 1) / count);
}

struct SideFigures {
  double runs = 0;
  double log_time = 0;
  double squares = 0;  // Of the runs' distances from `log_time`.
  double assumed_drift = 0;
};

SideFigures side_figures(const std::vector<Sample>& samples) {
  const auto runs = static_cast<double>(samples.size());
  const double log_time = mean_over(samples, [](const Sample& sample) { return std::log(sample.time); });
  return {runs, log_time,
          runs * mean_over(samples, [&](const Sample& sample) { return squared(std::log(sample.time) - log_time); }),
          mean_over(samples, [](const Sample& sample) { return std::lerp(kGpuDrift, kHostDrift, sample.host_share); })};
}

}  // namespace

double host_share_of(const Report& report, Ns whole) {
  // The host stages every copy of pageable memory.
  double copying = 0, staged = 0;
  for (const auto& [kind, cost] : report.costs.copies) {
    const bool crosses = kind.direction == Direction::htod || kind.direction == Direction::dtoh;
    copying += static_cast<double>(cost.gpu);
    if (crosses && kind.host_memory != MemoryKind::pinned) staged += static_cast<double>(cost.gpu);
  }
  // NCCL's kernels wait for other ranks, and a kernel that faults waits for the driver on the host.
  double computing = 0, running = 0;
  for (const ProcessSummary& process : report.processes) {
    if (report.totals.um.gpu_faults.value_or(0) == 0) computing += static_cast<double>(process.kernels);
    running += static_cast<double>(process.kernels) + static_cast<double>(process.collective);
  }
  const TimeParts& parts = report.time.parts;
  const double steady = static_cast<double>(parts[TimePart::kernels]) * share(computing, running) +
                        static_cast<double>(parts[TimePart::copies]) * (1 - share(staged, copying));
  return std::clamp(1 - share(steady, static_cast<double>(whole)), 0.0, 1.0);
}

Change estimate_change(const std::vector<Sample>& before, const std::vector<Sample>& after, const Chance& chance) {
  const double assumed_repeats = chance.assume_drift ? kAssumedRepeats : 0;
  const SideFigures was = side_figures(before), now = side_figures(after);
  // The variance between runs pools the assumed with the measured. With one run a side, `drift` is the assumed drift.
  const double assumed_variance =
      (squared(was.assumed_drift) + squared(now.assumed_drift)) / squared(2 * student_t(kAssumedRepeats));
  const double freedom = assumed_repeats + was.runs + now.runs - 2;
  const double variance = (assumed_repeats * assumed_variance + was.squares + now.squares) / freedom;
  const double drift = student_t(freedom, chance.comparisons) * std::sqrt(variance * (1 / was.runs + 1 / now.runs));
  // The measured variance includes the scatter of the steps already.
  const double half_width = std::hypot(drift, sampling_error(before, after) * std::sqrt(assumed_repeats / freedom));
  const double log_ratio = now.log_time - was.log_time;
  return {.before = std::exp(was.log_time),
          .after = std::exp(now.log_time),
          .expected = std::expm1(log_ratio),
          .low = std::expm1(log_ratio - half_width),
          .high = std::expm1(std::min(log_ratio + half_width, std::log(static_cast<double>(kLongest)))),
          .drift = drift};
}

}  // namespace memtoll::diff
