// What a PyTorch trace shows of the host between its CUDA calls.
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

#include "analyzer/trace/read/read.hpp"
#include "memtoll/facts.hpp"

namespace memtoll {
namespace {

using Lines = std::vector<std::string>;

class PytorchHost : public testing::Test {
 protected:
  PytorchHost() { call(0, 10); }

  // Times are microseconds.
  void span(std::string_view category, std::string_view name, int start, int end, int thread = 1) {
    events_ += fmt::format(R"({{"ph":"X","cat":"{}","name":"{}","pid":5,"tid":{},"ts":{},"dur":{}}},)", category, name,
                           thread, start, end - start);
  }
  void call(int start, int end) { span("cuda_runtime", "cudaLaunchKernel", start, end); }

  Trace read() const {
    const std::string path = fmt::format("{}host-{}.json", testing::TempDir(), getpid());
    std::ofstream(path) << R"({"deviceProperties":[{"id":0,"numSms":132}],"traceEvents":[)" << events_ << "]}";
    Trace trace;
    read_capture(path, [&](Trace&& only) { trace = std::move(only); });
    std::filesystem::remove(path);
    return trace;
  }

  // Each as "thread: start-end" and the functions of its stack.
  Lines stretches() const {
    const Trace trace = read();
    Lines lines;
    trace.host.for_each([&](const HostStretch& stretch) {
      std::string line = fmt::format("{}: {}-{}", stretch.thread, stretch.start / 1000, stretch.end / 1000);
      for (const Frame& frame : trace.stack(stretch.stack)) line += ' ' + frame.function;
      lines.push_back(stretch.cause == HostCause::garbage ? line + " (garbage)" : line);
      EXPECT_EQ(stretch.state, HostState::unknown);
    });
    return lines;
  }

 private:
  std::string events_;
};

TEST_F(PytorchHost, StretchesHoldTheOpenScopesAndLeaveOutTheCalls) {
  span("user_annotation", "ProfilerStep#1", 0, 3000);
  span("python_function", "train.py(3): step", 0, 3000);
  span("cpu_op", "aten::randn", 100, 1000);
  span("cpu_op", "aten::normal_", 200, 1000);
  call(2000, 2100);
  EXPECT_EQ(stretches(),
            (Lines{"1: 10-100 step", "1: 100-200 aten::randn step", "1: 200-1000 aten::normal_ aten::randn step",
                   "1: 1000-2000 step", "1: 2100-3000 step"}));
  EXPECT_TRUE(read().source(Source::host_threads).recorded());
}

TEST_F(PytorchHost, BriefGapsAndBriefScopesHaveNone) {
  span("python_function", "train.py(3): step", 0, 1000);
  span("cpu_op", "aten::add", 20, 500);
  call(190, 200);
  span("cpu_op", "aten::view", 600, 640);
  call(1000, 1010);
  EXPECT_EQ(stretches(), (Lines{"1: 200-500 aten::add step", "1: 500-1000 step"}));
}

TEST_F(PytorchHost, AnAnnotationOutlastsTheFrameThatOpensItAndIsNoFrameOfACall) {
  span("python_function", "profiler.py(1): __enter__", 100, 300);
  span("user_annotation", "enumerate(DataLoader)#next", 200, 900);
  call(800, 900);
  EXPECT_EQ(stretches(), (Lines{"1: 100-200 __enter__", "1: 200-300 enumerate(DataLoader)#next __enter__",
                                "1: 300-800 enumerate(DataLoader)#next"}));
  read().calls.for_each([](const Call& each) { EXPECT_EQ(each.stack, 0); });
}

TEST_F(PytorchHost, AThreadWithoutCallsCountsAndSoDoesTheCollector) {
  span("python_function", "feed.py(8): load", 100, 900, 2);
  span("python_function", "Python GC", 300, 700, 2);
  call(400, 410);
  EXPECT_EQ(stretches(), (Lines{"2: 100-300 load", "2: 300-700 Python GC load (garbage)", "2: 700-900 load"}));
}

TEST_F(PytorchHost, ATraceWithoutScopesDoesNotShowTheHost) {
  call(5000, 5010);
  const Trace trace = read();
  EXPECT_FALSE(trace.source(Source::host_threads).recorded());
  EXPECT_EQ(trace.devices.at(0).number(fact::multiprocessors), 132);
}

}  // namespace
}  // namespace memtoll
