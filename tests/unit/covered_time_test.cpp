#include "analyzer/model/timeline/covered_time.hpp"

#include <gtest/gtest.h>

namespace memtoll {
namespace {

TEST(CoveredTime, CountsEachMomentOnce) {
  CoveredTime covered;
  for (const Interval span : {Interval{0, 10}, {2, 5}, {8, 12}, {20, 20}, {30, 40}}) covered.add(span);
  EXPECT_EQ(covered.total(), 22);
  EXPECT_EQ(covered.within({-100, 100}), 22);
  EXPECT_EQ(covered.within({11, 33}), 4);
  EXPECT_EQ(covered.within({12, 30}), 0);
  EXPECT_EQ(covered.covered_since(11), 0);
  EXPECT_EQ(covered.covered_since(25), 25);
}

TEST(CoveredTime, StaysCloseWithMorePiecesThanItKeeps) {
  CoveredTime covered;
  constexpr Ns kHalf = 50'000'000;
  for (Ns start = 0; start < 2 * kHalf; start += 100) covered.add({start, start + (start < kHalf ? 10 : 90)});
  EXPECT_EQ(covered.total(), kHalf);
  EXPECT_NEAR(covered.within({1'000'000, 2'000'000}), 100'000, 200);
  EXPECT_NEAR(covered.within({kHalf + 1'000'000, kHalf + 2'000'000}), 900'000, 200);
}

}  // namespace
}  // namespace memtoll
