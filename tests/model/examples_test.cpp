// Small timelines whose replays are worked out by hand. Times in comments are in microseconds.
#include <gtest/gtest.h>

#include "tests/model/trace_builder.hpp"

namespace memtoll::model_tests {
namespace {

constexpr Edit kHalfTheOperation{.op = {.scale = 0.5}};
constexpr Edit kPinnedAndAsynchronous{
    .call = {.scale = 0, .fixed = us(5)}, .op = Cost::at_rate(50e9), .waiting = Waiting::skip};

TEST(Replay, AFasterCopySavesOnlyUntilTheKernelEnds) {
  const Timeline timeline = worked_example(us(6000));
  EXPECT_EQ(replayed_end(timeline), 100 * us(10'010));
  // The copy now ends at 2014. The kernel still ends at 6010, and the wait returns 5 later.
  EXPECT_EQ(replayed_end(timeline, {{2, kPinnedAndAsynchronous}}), 100 * us(6015));
}

TEST(Replay, ACopyThatAKernelHidesSavesNothing) {
  const Timeline timeline = worked_example(us(12'000));
  EXPECT_EQ(replayed_end(timeline), 100 * us(12'015));
  EXPECT_EQ(replayed_end(timeline, {{2, kPinnedAndAsynchronous}}), 100 * us(12'015));
}

TEST(Replay, AnEventCarriesASavingToAnotherStream) {
  TraceBuilder trace;
  trace.call({.line = 1}, kLaunch, us(0, 5), kernel(), us(10, 1010));
  trace.call({.line = 2, .event = 1}, kEventRecord, us(5, 6));
  trace.call({.line = 3, .stream = 2, .event = 1}, kStreamWaitEvent, us(6, 7));
  trace.call({.line = 4, .stream = 2}, kCopyAsync, us(7, 12), download(MemoryKind::pinned), us(1012, 1512));
  trace.call({.line = 5, .stream = 2}, kStreamSync, us(12, 1520));
  // The kernel ends at 510, the copy runs from 512 to 1012, and the wait returns 8 later.
  EXPECT_EQ(replayed_end(trace.timeline(), {{1, kHalfTheOperation}}), us(1020));
}

TEST(Replay, CopiesShareAnEngineOnlyIfTheyGoTheSameWay) {
  TraceBuilder trace;
  trace.call({.line = 1, .stream = 1}, kCopyAsync, us(0, 5), upload(MemoryKind::pinned), us(10, 1010));
  trace.call({.line = 2, .stream = 2}, kCopyAsync, us(5, 10), upload(MemoryKind::pinned), us(1011, 2011));
  trace.call({.line = 3, .stream = 3}, kCopyAsync, us(10, 15), download(MemoryKind::pinned), us(20, 1220));
  const Timeline timeline = trace.timeline();
  EXPECT_EQ(replayed_end(timeline, {{1, kHalfTheOperation}}), us(1511));
  EXPECT_EQ(replayed_end(timeline, {{3, kHalfTheOperation}}), us(2011));
  // The uploads now end at 1011, so the download is the last to end.
  EXPECT_EQ(replayed_end(timeline, {{1, kHalfTheOperation}, {2, kHalfTheOperation}}), us(1220));
}

TEST(Replay, ASleepingThreadWakesWhenTheOtherIsDone) {
  TraceBuilder trace;
  trace.call({.line = 1, .thread = 1}, kLaunch, us(0, 5), kernel(), us(10, 20));
  trace.call({.line = 2, .thread = 2}, kLaunch, us(30, 35), kernel(), us(40, 1040));
  trace.call({.line = 3, .thread = 2}, kStreamSync, us(35, 1050));
  trace.call({.line = 4, .thread = 1}, kLaunch, us(1080, 1085), kernel(), us(1090, 1100));
  // Thread 2 is done at 550, and thread 1 still launches 30 after that.
  EXPECT_EQ(replayed_end(trace.timeline(), {{2, kHalfTheOperation}}), us(600));
}

TEST(Replay, TheLastWaitOfALoopStays) {
  TraceBuilder trace;
  for (const Ns start : {0, 215, 430}) {  // The host works for 100 between iterations.
    trace.call({.line = 1}, kLaunch, us(start, start + 5), kernel(), us(start + 10, start + 110));
    trace.call({.line = 2}, kStreamSync, us(start + 5, start + 115));
  }
  const Timeline timeline = trace.timeline();
  // The launches move to 0, 105 and 210. The last kernel ends at 320, and its wait returns 5 later.
  EXPECT_EQ(replayed_end(timeline, {{2, {.waiting = Waiting::skip, .removed = true}}}), us(325));
  // With the first wait kept too, they are at 0, 215 and 320.
  EXPECT_EQ(replayed_end(timeline, {{2, {.waiting = Waiting::skip, .removed = true, .keep_first = true}}}), us(435));
}

TEST(Replay, ALaggedWaitEndsWithThePreviousIteration) {
  TraceBuilder trace;
  for (const Ns start : {0, 1015, 2030}) {
    trace.call({.line = 1}, kLaunch, us(start, start + 5), kernel(), us(start + 10, start + 1010));
    trace.call({.line = 2}, kStreamSync, us(start + 5, start + 1015));
    if (start == 1015)
      trace.call({.line = 3, .stream = 2}, kCopyAsync, us(2030, 2030), upload(MemoryKind::pinned), us(2040, 7040));
  }
  const Timeline timeline = trace.timeline();
  // The long copy follows the second wait. That returns at 1015 if it lags, and at 20 if it is skipped.
  EXPECT_EQ(replayed_end(timeline, {{2, {.waiting = Waiting::lag}}}), us(1015 + 5010));
  EXPECT_EQ(replayed_end(timeline, {{2, {.waiting = Waiting::skip}}}), us(20 + 5010));
}

TEST(Replay, AnUploadInItsOwnStreamRunsBesideThePreviousKernel) {
  TraceBuilder trace;
  for (const Ns step : {0, 1, 2}) {
    const Ns host = 10 * step;
    const Ns gpu = 10 + 202 * step;
    trace.call({.line = 1}, kCopyAsync, us(host, host + 5), upload(MemoryKind::pinned), us(gpu, gpu + 100));
    trace.call({.line = 2}, kLaunch, us(host + 5, host + 10), kernel(), us(gpu + 101, gpu + 201));
  }
  // The first upload ends at 110. Then the three kernels run back to back, 101 each.
  EXPECT_EQ(replayed_end(trace.timeline(), {{1, {.own_stream = true}}}), us(413));
}

TEST(Replay, EachBoundSubtractsItsOwnOverhead) {
  TraceBuilder trace;
  trace.call({.line = 1}, "cudaMalloc", us(10, 20));
  trace.call({.line = 1}, "cudaMalloc", us(30, 40));
  const Timeline timeline = trace.timeline();
  // Recording adds 0.5 inside each call and 0.3 before it. The low bound takes 1.4 times that, and the high one 0.6.
  EXPECT_EQ(replayed_end(timeline, {}, OverheadMode::subtract, Bound::low), us(40) - 2240);
  EXPECT_EQ(replayed_end(timeline, {}, OverheadMode::subtract, Bound::expected), us(40) - 1600);
  EXPECT_EQ(replayed_end(timeline, {}, OverheadMode::subtract, Bound::high), us(40) - 960);
}

}  // namespace
}  // namespace memtoll::model_tests
