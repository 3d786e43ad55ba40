// Cases that the model gets wrong. Each test asserts today's value, with the right one beside it. After a fix, move the
// case to examples_test.cpp, let the properties cover it, and delete it from the limits in docs/internals/replay.md.
#include <gtest/gtest.h>

#include <string>

#include "tests/model/trace_builder.hpp"

namespace memtoll::model_tests {
namespace {

struct Fault {
  Ns today = 0;
  Ns right = 0;
};

void expect_fault(Ns value, Fault fault) {
  EXPECT_EQ(value, fault.today) << (value == fault.right ? "The fault is fixed, so update this test."
                                                         : "The right value is " + std::to_string(fault.right));
}

void expect_unedited_end(TraceBuilder& trace, Fault fault) {
  ASSERT_EQ(trace.end(), fault.right);
  expect_fault(replayed_end(trace.timeline()), fault);
}

TEST(KnownFault, AWaitForRoomInAFullQueueIsDropped) {
  TraceBuilder trace;
  for (Ns at = 0; at < 300; ++at)
    trace.call({.line = 1}, kLaunch, us(at, at + 1), kernel(), us(10 + 100 * at, 110 + 100 * at));
  trace.call({.line = 1}, kLaunch, us(300, 1300), kernel(), us(30'010, 30'110));
  trace.call({.line = 2}, "cudaMalloc", us(50'000, 50'005));
  expect_unedited_end(trace, {.today = us(49'010), .right = us(50'005)});
}

TEST(KnownFault, AWaitThatSeemsToReturnBeforeItsKernelEndsIsProlonged) {
  TraceBuilder trace;
  trace.call({.line = 1}, kLaunch, us(0, 5), kernel(), us(10, 1010));
  trace.call({.line = 2}, kStreamSync, us(5, 995));
  trace.call({.line = 3}, "cudaMalloc", us(1100, 1105));
  expect_unedited_end(trace, {.today = us(1120), .right = us(1105)});
}

TEST(KnownFault, AWaitForAnUnrecordedEventIsTiedToAKernelThatOutlastsIt) {
  TraceBuilder trace;
  trace.call({.line = 1}, kLaunch, us(0, 5), kernel(), us(10, 14));
  trace.call({.line = 2, .event = 1}, kEventSync, us(5, 11));
  trace.call({.line = 3}, "cudaMalloc", us(20, 25));
  expect_unedited_end(trace, {.today = us(28), .right = us(25)});
}

TEST(KnownFault, AnOperationThatSeemsToStartBeforeItsCallIsDelayed) {
  TraceBuilder trace;
  trace.call({.line = 1}, kLaunch, us(100, 105), kernel(), us(90, 190));
  expect_unedited_end(trace, {.today = us(200), .right = us(190)});
}

TEST(KnownFault, TheGapBeforeAnOperationWithoutACallIsShortened) {
  TraceBuilder trace;
  trace.call({.line = 1}, kLaunch, us(0, 5), kernel(), us(10, 110));
  trace.work_without_call(1, kernel(), us(120, 220));
  expect_unedited_end(trace, {.today = 211'500, .right = us(220)});
}

// There is one call, and the last call of a group keeps its wait. So neither edit should change anything.
TEST(KnownFault, NotWaitingMakesAPageableUploadWaitLonger) {
  TraceBuilder trace;
  trace.call({.line = 1}, kCopyAsync, us(0, 900), upload(MemoryKind::pageable), us(10, 1000));
  trace.call({.line = 2}, "cudaMalloc", us(1500, 1505));
  const Timeline timeline = trace.timeline();
  ASSERT_EQ(replayed_end(timeline), us(1505));
  for (const Waiting waiting : {Waiting::skip, Waiting::lag})
    expect_fault(replayed_end(timeline, {{1, {.waiting = waiting}}}), {.today = us(1605), .right = us(1505)});
}

// The call loses 2.7 µs of overhead and its latency only 1 µs, so the replayed call returns before its copy ends.
TEST(KnownFault, NotWaitingMakesABlockingCopyWaitLongerOnceOverheadIsSubtracted) {
  TraceBuilder trace;
  trace.call({.line = 1}, kCopy, us(0, 101), upload(MemoryKind::pinned), us(2, 100));
  trace.call({.line = 2}, "cudaMalloc", us(200, 205));
  const Timeline timeline = trace.timeline();
  const Ns unedited = replayed_end(timeline, {}, OverheadMode::subtract);
  const Ns edited = replayed_end(timeline, {{1, {.waiting = Waiting::skip}}}, OverheadMode::subtract);
  expect_fault(edited - unedited, {.today = 700, .right = 0});
}

// Each copy takes 10 ms, and the wait after it takes 5 µs of its own. The wait's other 2005 µs are the kernel's.
TEST(KnownFault, AWaitForAKernelCountsAsTimeBlockedByTheCopyBeforeIt) {
  const Timeline timeline = worked_example(us(12'000));
  Ns blocked = 0;  // The sum that a finding reports.
  for (const Group& group : timeline.groups) {
    if (group.is_copy() || group.owner != kNoGroup) blocked += group.sums.own;
  }
  expect_fault(blocked, {.today = 100 * us(12'010), .right = 100 * us(10'005)});
}

}  // namespace
}  // namespace memtoll::model_tests
