#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "analyzer/output/trial.hpp"
#include "analyzer/pipeline/trial/judge.hpp"
#include "analyzer/pipeline/trial/plan.hpp"

namespace memtoll::trial {
namespace {

using Seconds = std::vector<double>;

// Each run's time after it opened the GPU, and before. Without `start_ups`, no run was seen to open it.
Runs runs_of(const Seconds& times, const Seconds& start_ups = {}) {
  Runs runs;
  for (std::size_t at = 0; at < times.size(); ++at) {
    Measurement run{.whole = to_ns(times[at] * kSecond)};
    if (!start_ups.empty()) run.start_up = to_ns(start_ups[at] * kSecond);
    run.whole += run.start_up.value_or(0);
    runs.all.push_back(run);
  }
  return runs;
}

Trial judged(Runs baseline, const std::vector<Runs>& settings) {
  Trial trial{.baseline = std::move(baseline)};
  for (const Runs& runs : settings) trial.candidates.push_back({.runs = runs});
  judge(trial);
  return trial;
}

Verdict verdict_of(const Seconds& without, const Seconds& with) {
  return judged(runs_of(without), {runs_of(with)}).candidates[0].verdict;
}

TEST(Trial, TellsTheFourVerdictsApart) {
  const Seconds steady{10, 10.1, 9.9, 10.05, 9.95, 10};
  EXPECT_EQ(verdict_of(steady, {9, 9.1, 8.9, 9, 9.05, 8.95}), Verdict::gain);
  EXPECT_EQ(verdict_of(steady, {11, 11.1, 10.9, 11, 11.05, 10.95}), Verdict::loss);
  EXPECT_EQ(verdict_of(steady, {10.1, 10, 9.9, 9.9, 10, 10}), Verdict::no_gain);
  EXPECT_EQ(verdict_of(steady, {7, 12, 8, 11, 9, 8}), Verdict::could_not_tell);
  EXPECT_EQ(verdict_of({10, 10.001, 10}, {9.95, 9.951, 9.95}), Verdict::no_gain);
  EXPECT_EQ(verdict_of({10}, {1}), Verdict::could_not_tell);
}

// The quantiles are those of any table of Student's t: 97.5% for one setting, and 99.5% for five.
TEST(Trial, IntervalsWidenWithTheNumberOfSettings) {
  const auto quantile = [](std::size_t pairs, std::size_t settings) {
    Seconds times;
    for (std::size_t pair = 0; pair < pairs; ++pair) times.insert(times.end(), {std::exp(0.01), std::exp(-0.01)});
    const Trial trial = judged(runs_of(times), std::vector(settings, runs_of(times)));
    const double error = 0.01 * std::sqrt(2 / (static_cast<double>(times.size()) - 1));
    return std::log1p(trial.candidates[0].whole.value().high) / error;
  };
  EXPECT_NEAR(quantile(1, 1), 4.303, 0.001);
  EXPECT_NEAR(quantile(3, 1), 2.228, 0.001);
  EXPECT_NEAR(quantile(3, 5), 3.169, 0.001);
  EXPECT_NEAR(quantile(8, 5), 2.750, 0.001);
}

// The share of trials that claim a gain. Imports take 5 to 15 s, and the rest varies by a tenth.
double share_with_a_gain(double without, const Seconds& settings) {
  constexpr int kTrials = 2000;
  std::mt19937 random(1);
  const auto uniform = [&](double low, double high) { return std::lerp(low, high, random() / 0x1p32); };
  const auto simulated = [&](double time) {
    Seconds times, imports;
    for (int run = 0; run < 6; ++run) {
      times.push_back(time * uniform(0.9, 1.1));
      imports.push_back(uniform(5, 15));
    }
    return runs_of(times, imports);
  };
  int gains = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::vector<Runs> with;
    for (const double time : settings) with.push_back(simulated(time));
    gains += judged(simulated(without), with).best ? 1 : 0;
  }
  return static_cast<double>(gains) / kTrials;
}

// In about one trial of seven, these imports make the whole command look slower, and then no gain is claimed.
TEST(Trial, FindsAGainBehindNoisyImports) { EXPECT_GT(share_with_a_gain(3.2, {1.4, 3.2}), 0.8); }

TEST(Trial, ClaimsNoChangeThatTheWholeCommandContradicts) {
  const Runs early = runs_of({2, 2.01, 1.99, 2}, {3, 8, 4, 7}), late = runs_of({1, 1.01, 0.99, 1}, {9, 4.5, 8, 5.5});
  EXPECT_EQ(judged(early, {late}).candidates[0].verdict, Verdict::could_not_tell);
  EXPECT_EQ(judged(late, {early}).candidates[0].verdict, Verdict::could_not_tell);
}

TEST(Trial, TheHeadlineSpeaksOnlyOfTheSpanThatWasJudged) {
  const Seconds imports{3, 8, 4, 7};
  const Runs slow = runs_of({2, 2.01, 1.99, 2}, imports), fast = runs_of({1, 1.01, 0.99, 1}, imports);
  for (const Trial& trial : {judged(slow, {fast}), judged(fast, {slow})}) {
    const std::string text = render_text(trial, {});
    EXPECT_LT(text.find("once the GPU is open"), text.find('\n'));
    EXPECT_EQ(text.find("makes the command"), std::string::npos);
  }
}

TEST(Trial, RarelyClaimsAGainOnNoise) {
  EXPECT_LT(share_with_a_gain(3.2, {3.2}), 0.035);
  EXPECT_LT(share_with_a_gain(3.2, Seconds(5, 3.2)), 0.035);
}

TEST(Trial, AGainThatTheStartUpTakesBackIsNotClaimed) {
  const Trial trial =
      judged(runs_of({3, 3.1, 2.9, 3}, {5, 5.2, 4.8, 5}), {runs_of({2, 2.1, 1.9, 2}, {6, 6.2, 5.8, 6})});
  EXPECT_EQ(trial.candidates[0].verdict, Verdict::could_not_tell);
  EXPECT_TRUE(trial.candidates[0].start_up_offsets);
  EXPECT_FALSE(trial.best);
}

TEST(Trial, AGainInTheStartUpCounts) {
  const Seconds rest{3, 3.1, 2.9, 3};
  const Trial trial = judged(runs_of(rest, {5, 5.2, 4.8, 5}), {runs_of(rest, {2, 2.2, 1.8, 2})});
  EXPECT_EQ(trial.candidates[0].verdict, Verdict::gain);
  EXPECT_EQ(trial.candidates[0].judged_by, Span::whole);
}

TEST(Trial, NamesTheBestSettingAndDropsAnUnfinishedRound) {
  const Trial trial = judged(runs_of({10, 10.1, 9.9, 99}), {runs_of({8, 8.1, 7.9, 1}), runs_of({5, 5.1, 4.9})});
  EXPECT_EQ(trial.rounds, 3U);
  EXPECT_EQ(trial.candidates[0].verdict, Verdict::gain);
  EXPECT_EQ(trial.best, 1U);
}

TEST(Trial, NotesACommandThatSeemsToResume) {
  Trial trial{.first_run = Measurement{.whole = 60 * kSecond}, .baseline = runs_of({4, 4})};
  judge(trial);
  ASSERT_EQ(trial.notes.size(), 1U);
  EXPECT_TRUE(trial.notes[0].starts_with("The first run took 60.0 s, and later ones about 4.00 s."));
}

TEST(Trial, ASteadyDriftFavoursNobody) {
  for (std::size_t candidates = 1; candidates < 6; ++candidates) {
    std::vector<std::size_t> positions(candidates + 1);
    std::size_t position = 0;
    for (std::size_t round = 0; round < 6; ++round) {
      for (const std::size_t place : order_of_round(round, candidates)) positions.at(place) += position++;
    }
    EXPECT_EQ(positions, std::vector(candidates + 1, positions[0]));
  }
}

TEST(Trial, SkipsWhatTheCLibraryLacks) {
  const std::vector<Clue> clues{{"a finding", {"keep-freed-memory", "malloc-huge-pages"}}};
  const auto picked = [&](const Surroundings& surroundings) {
    Trial trial;
    pick_settings(clues, surroundings, false, trial);
    EXPECT_EQ(trial.candidates.size() + trial.skipped.size(), 2U);
    return trial.candidates.size();
  };
  EXPECT_EQ(picked({.glibc_minor = 35}), 2U);
  EXPECT_EQ(picked({.glibc_minor = 34}), 1U);
  EXPECT_EQ(picked({.glibc_minor = 0}), 0U);
  EXPECT_EQ(picked({.environment = {{"LD_PRELOAD", "/usr/lib/libjemalloc.so.2"}}, .glibc_minor = 39}), 0U);
  EXPECT_EQ(picked({.environment = {{"MALLOC_TRIM_THRESHOLD_", "0"}}, .glibc_minor = 39}), 1U);
}

TEST(Trial, KeepsTheUsersChoiceUnderEitherOfPyTorchsNames) {
  Trial trial;
  pick_settings({{"a finding", {"expandable-segments", "parallel-pinning"}}},
                {.environment = {{"PYTORCH_ALLOC_CONF", "expandable_segments:False"}}}, false, trial);
  ASSERT_EQ(trial.candidates.size(), 1U);
  EXPECT_EQ(
      trial.candidates[0].variables,
      (Variables{{"PYTORCH_ALLOC_CONF",
                  "expandable_segments:False,pinned_use_cuda_host_register:True,pinned_num_register_threads:8"}}));
  EXPECT_EQ(trial.skipped.at(0).name, "expandable-segments");
}

}  // namespace
}  // namespace memtoll::trial
