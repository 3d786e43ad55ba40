#include "memtoll/api.hpp"

#include <gtest/gtest.h>

#include <string>

namespace memtoll {
namespace {

TEST(Api, RolesFollowTheNameWithoutItsSuffixes) {
  EXPECT_EQ(plain_api_name("cudaMemcpyAsync_ptsz_v7000"), "cudaMemcpyAsync");
  EXPECT_TRUE(api_traits("cudaMemcpyAsync_ptsz_v7000").async);
  EXPECT_FALSE(api_traits("cuMemcpyHtoD_v2").async);
  EXPECT_TRUE(api_traits("cuMemcpyHtoD_v2").driver);
  EXPECT_EQ(api_traits("cudaMallocHost").role, ApiRole::pin);
  EXPECT_EQ(api_traits("cudaMallocManaged").role, ApiRole::allocate);
  EXPECT_EQ(api_traits("cuMemFreeHost").role, ApiRole::unpin);
  EXPECT_EQ(api_traits("cudaLaunchKernelExC_v11060").role, ApiRole::launch);
  EXPECT_EQ(api_traits("cudaGraphAddMemcpyNode").role, ApiRole::other);
  EXPECT_EQ(api_traits("Memcpy").role, ApiRole::other);
}

TEST(Api, CallsOnAWholeContextHaveTheRolesOfTheirKind) {
  EXPECT_EQ(api_traits("cudaExecutionCtxSynchronize_v13010").role, ApiRole::device_wait);
  for (const std::string context : {"cudaExecutionCtx", "cuCtx", "cuGreenCtx"}) {
    EXPECT_EQ(api_traits(context + "RecordEvent").role, ApiRole::event_record);
    EXPECT_EQ(api_traits(context + "WaitEvent").role, ApiRole::stream_wait_event);
    EXPECT_TRUE(api_traits(context + "RecordEvent").context_wide && api_traits(context + "WaitEvent").context_wide);
  }
  EXPECT_FALSE(api_traits("cudaStreamWaitEvent").context_wide);
}

TEST(Api, CallsThatStallAStreamAreNeitherLaunchesNorWaits) {
  for (const char* name : {"cudaLaunchHostFunc_v2_v13020", "cuStreamAddCallback", "cuStreamWaitValue64_v2_ptsz"})
    EXPECT_EQ(api_traits(name).role, ApiRole::stream_stall) << name;
  EXPECT_EQ(api_traits("cuStreamWriteValue32").role, ApiRole::other);
}

TEST(Api, BatchesAndPools) {
  EXPECT_EQ(api_traits("cudaMemDiscardAndPrefetchBatchAsync_v13000").role, ApiRole::prefetch);
  EXPECT_EQ(api_traits("cuMemPoolTrimTo").role, ApiRole::trim);
  EXPECT_TRUE(api_traits("cuMemcpyBatchAsync_v2").batch);
  EXPECT_FALSE(api_traits("cudaMemcpyWithAttributesAsync_v13020").batch);
}

}  // namespace
}  // namespace memtoll
