#include "agent/light/step_length.hpp"

#include <gtest/gtest.h>

namespace memtoll::agent {
namespace {

void call_every(StepLength& step, std::uint32_t stack, Ns period, Ns from, Ns to) {
  for (Ns time = from; time <= to; time += period) step.add(stack, time);
}

TEST(StepLength, ASlowWarmUpIsForgottenAfterThreeOfItsSteps) {
  StepLength step;
  call_every(step, 1, 200 * kMillisecond, 0, 400 * kMillisecond);
  call_every(step, 2, 15 * kMillisecond, 400 * kMillisecond, 900 * kMillisecond);
  EXPECT_EQ(step.guess(900 * kMillisecond), 200 * kMillisecond);
  EXPECT_EQ(step.guess(1050 * kMillisecond), 15 * kMillisecond);
}

TEST(StepLength, AShortStallDoesNotMakeTheLoggingTheStep) {
  StepLength step;
  call_every(step, 1, 10 * kMillisecond, 0, 6 * kSecond);
  call_every(step, 2, 2 * kSecond, 0, 6 * kSecond);
  EXPECT_EQ(step.guess(6400 * kMillisecond), 10 * kMillisecond);
}

}  // namespace
}  // namespace memtoll::agent
