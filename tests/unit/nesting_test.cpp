#include "analyzer/trace/read/import/nesting.hpp"

#include <gtest/gtest.h>

namespace memtoll::read {
namespace {

// The results of the calls that are left when one row lies inside another.
std::vector<std::int32_t> results(const char* outer, std::int32_t outer_result, const char* inner,
                                  std::int32_t inner_result) {
  Trace trace;
  Nesting nesting(trace);
  nesting.add({.id = 1, .start = 0, .end = 9, .api = trace.intern(outer), .result = outer_result});
  nesting.add({.id = 1, .start = 1, .end = 8, .api = trace.intern(inner), .result = inner_result});
  nesting.seal();
  std::vector<std::int32_t> found;
  nesting.for_each_call([&](const Call& call) { found.push_back(call.result); });
  return found;
}

TEST(Nesting, ARuntimeCallKeepsItsOwnResult) {
  EXPECT_EQ(results("cudaMalloc", 2, "cuMemAlloc", 999), std::vector{2});
  EXPECT_EQ(results("cudaMalloc", 0, "cuMemAlloc", 201), std::vector{0});
}

TEST(Nesting, TheRowThatHoldsTheStackDoesNotHideAFailure) {
  EXPECT_EQ(results("cudaMalloc", 0, "cudaMalloc", 2), std::vector{2});
}

}  // namespace
}  // namespace memtoll::read
