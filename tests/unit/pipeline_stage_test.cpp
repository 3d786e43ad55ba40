#include "analyzer/base/pipeline_stage.hpp"

#include <gtest/gtest.h>

#include <cstdint>
#include <numeric>
#include <stdexcept>

namespace memtoll {
namespace {

using Numbers = std::span<const std::uint64_t>;

// None, less than a batch, fewer batches than wake the thread, and more than can wait.
constexpr std::uint64_t kCounts[] = {0, 10, 100'000, 2'000'000};

void count_up(PipelineStage<std::uint64_t>& stage, std::uint64_t count) {
  for (std::uint64_t number = 0; number < count; ++number) stage.push(number);
  stage.finish();
}

TEST(PipelineStage, KeepsTheOrder) {
  for (const std::uint64_t count : kCounts) {
    std::vector<std::uint64_t> taken;
    PipelineStage<std::uint64_t> stage(
        [&](Numbers numbers) { taken.insert(taken.end(), numbers.begin(), numbers.end()); });
    count_up(stage, count);
    std::vector<std::uint64_t> wanted(count);
    std::iota(wanted.begin(), wanted.end(), 0);
    EXPECT_EQ(taken, wanted);
  }
}

TEST(PipelineStage, PassesOnAFailureAndTakesNoMore) {
  for (const std::uint64_t count : kCounts) {
    int batches = 0;
    {
      PipelineStage<std::uint64_t> stage([&](Numbers /*numbers*/) {
        ++batches;
        throw std::runtime_error("no room");
      });
      EXPECT_THROW(count_up(stage, count), std::runtime_error);
    }
    EXPECT_EQ(batches, 1);
  }
}

}  // namespace
}  // namespace memtoll
