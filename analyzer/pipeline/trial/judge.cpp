#include "analyzer/pipeline/trial/judge.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace memtoll::trial {
namespace {

constexpr double kSmallestChange = 0.01;  // A smaller one is not claimed, however sure it is.
constexpr double kLargestNoGain = 0.05;   // An interval that allows more of a gain than this leaves the question open.
// The moment at which the GPU is opened is known to about 10 ms, so a span much shorter than this says little.
constexpr Ns kShortestGpuSpan = 200 * kMillisecond;

Ns whole_time(const Measurement& run) { return run.whole; }
Ns start_up_time(const Measurement& run) { return run.start_up.value_or(0); }
Ns time_from_gpu_open(const Measurement& run) { return run.whole - start_up_time(run); }

std::uint64_t median_over(const Runs& runs, auto value) {
  std::vector<std::uint64_t> values;
  for (const Measurement& run : runs.all) values.push_back(std::invoke(value, run));
  std::ranges::sort(values);
  return values.empty() ? 0 : (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

void keep_rounds(Runs& runs, std::size_t rounds) {
  runs.all.resize(rounds);
  runs.peak_memory = median_over(runs, &Measurement::peak_memory);
  runs.page_faults = median_over(runs, &Measurement::page_faults);
}

bool always_opened_gpu(const Runs& runs) {
  return std::ranges::all_of(runs.all, [](const Measurement& run) { return run.start_up.has_value(); });
}

diff::Change change_in(Ns (*time)(const Measurement&), const Runs& without, const Runs& with, std::size_t comparisons) {
  const auto samples = [&](const Runs& runs) {
    std::vector<diff::Sample> all;
    for (const Measurement& run : runs.all) all.push_back({.time = static_cast<double>(std::max<Ns>(1, time(run)))});
    return all;
  };
  return diff::estimate_change(samples(without), samples(with), {.assume_drift = false, .comparisons = comparisons});
}

Verdict verdict_on(const diff::Change& change) {
  if (change.high < 0 && change.expected <= -kSmallestChange) return Verdict::gain;
  if (change.low > 0 && change.expected >= kSmallestChange) return Verdict::loss;
  return change.low > -kLargestNoGain ? Verdict::no_gain : Verdict::could_not_tell;
}

bool shows_a_change(Verdict verdict) { return verdict == Verdict::gain || verdict == Verdict::loss; }

// The whole command decides if it can. But imports take long and vary much, so they often drown a change that is plain
// in the time after the GPU was opened. That time then decides, unless the start-up clearly takes the change back, or
// the whole command's estimate points the other way.
void decide(const Runs& baseline, Candidate& candidate) {
  candidate.verdict = verdict_on(candidate.whole.value());
  if (shows_a_change(candidate.verdict) || !candidate.from_gpu_open) return;
  const diff::Change& later = *candidate.from_gpu_open;
  if (candidate.verdict == Verdict::no_gain && !shows_a_change(verdict_on(later))) return;
  candidate.judged_by = Span::from_gpu_open;
  candidate.verdict = verdict_on(later);
  if (!shows_a_change(candidate.verdict)) return;
  const diff::Change start_up = change_in(start_up_time, baseline, candidate.runs, 1);
  const double taken_back = (start_up.before - start_up.after) / (later.after - later.before);
  const bool whole_agrees = candidate.whole.value().expected * later.expected > 0;
  candidate.start_up_offsets = !whole_agrees || (shows_a_change(verdict_on(start_up)) && taken_back > 0.5);
  if (candidate.start_up_offsets) candidate.verdict = Verdict::could_not_tell;
}

// A command that resumes from its own checkpoint has little left to do after its first run.
void note_less_work(Trial& trial) {
  const auto usual = static_cast<Ns>(median_over(trial.baseline, whole_time));
  if (!trial.first_run || trial.first_run->whole < std::max(3 * usual, usual + 5 * kSecond)) return;
  trial.notes.push_back(
      fmt::format("The first run took {}, and later ones about {}. If the command resumes from files that it wrote, "
                  "the timed runs skipped its work.",
                  format_duration(trial.first_run->whole), format_duration(usual)));
}

}  // namespace

void judge(Trial& trial) {
  trial.rounds = trial.baseline.all.size();
  for (const Candidate& candidate : trial.candidates) trial.rounds = std::min(trial.rounds, candidate.runs.all.size());
  keep_rounds(trial.baseline, trial.rounds);
  for (Candidate& candidate : trial.candidates) keep_rounds(candidate.runs, trial.rounds);
  if (trial.rounds < kFewestRounds) return;
  note_less_work(trial);

  const bool split = always_opened_gpu(trial.baseline) &&
                     std::ranges::all_of(trial.candidates, always_opened_gpu, &Candidate::runs) &&
                     static_cast<Ns>(median_over(trial.baseline, time_from_gpu_open)) >= kShortestGpuSpan;
  const std::size_t comparisons = trial.candidates.size() * (split ? 2 : 1);
  double most_saved = 0;
  for (std::size_t index = 0; index < trial.candidates.size(); ++index) {
    Candidate& candidate = trial.candidates[index];
    candidate.whole = change_in(whole_time, trial.baseline, candidate.runs, comparisons);
    if (split) candidate.from_gpu_open = change_in(time_from_gpu_open, trial.baseline, candidate.runs, comparisons);
    decide(trial.baseline, candidate);
    // Of two spans that both show a gain, the shorter one measures it better.
    const std::optional<diff::Change>& later = candidate.from_gpu_open;
    const diff::Change& shown = later && later->high < 0 ? *later : candidate.judged();
    const double saved = shown.before - shown.after;
    if (candidate.verdict != Verdict::gain || saved <= most_saved) continue;
    most_saved = saved;
    trial.best = index;
  }
}

}  // namespace memtoll::trial
