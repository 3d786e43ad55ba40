// Writes a Trace call by call, and replays its timeline.
#pragma once
#include <cstdint>
#include <map>
#include <string_view>

#include "analyzer/model/replay/replay.hpp"

namespace memtoll::model_tests {

inline constexpr std::string_view kLaunch = "cudaLaunchKernel";
inline constexpr std::string_view kCopy = "cudaMemcpy";
inline constexpr std::string_view kCopyAsync = "cudaMemcpyAsync";
inline constexpr std::string_view kStreamSync = "cudaStreamSynchronize";
inline constexpr std::string_view kDeviceSync = "cudaDeviceSynchronize";
inline constexpr std::string_view kEventRecord = "cudaEventRecord";
inline constexpr std::string_view kEventSync = "cudaEventSynchronize";
inline constexpr std::string_view kStreamWaitEvent = "cudaStreamWaitEvent";

constexpr Ns us(Ns microseconds) { return microseconds * kMicrosecond; }
constexpr Interval us(Ns start, Ns end) { return {us(start), us(end)}; }

// Where a call is made, and what it names.
struct Caller {
  std::uint32_t line = 0;
  std::uint32_t stream = 1;
  std::uint32_t thread = 1;
  std::uint64_t event = 0;
};

struct Work {
  Shape shape;
  std::uint64_t bytes = 0;
};

Work kernel();
Work upload(MemoryKind from, std::uint64_t bytes = 8 << 20);
Work download(MemoryKind to, std::uint64_t bytes = 8 << 20);

class TraceBuilder {
 public:
  void call(Caller caller, std::string_view api, Interval on_host);
  void call(Caller caller, std::string_view api, Interval on_host, Work work, Interval on_gpu);
  void work_without_call(std::uint32_t stream, Work work, Interval on_gpu);

  Ns end() const { return end_; }  // Of the last call or operation.
  Timeline timeline();             // Nothing can be added after this.

 private:
  void add_op(CallId call, std::uint32_t stream, Work work, Interval on_gpu);

  Trace trace_;
  std::map<std::uint32_t, StackId> stacks_;  // By line.
  CallId calls_ = 0;
  Ns end_ = 0;
};

// The loop in docs/internals/replay.md. Line 1 launches the kernel, line 2 copies for 10 ms, and line 3 waits.
Timeline worked_example(Ns kernel_time);

using EditsByLine = std::map<std::uint32_t, Edit>;  // Each edit goes to all groups of its line.

// By default the overhead stays in, so that the answer follows from the times in the trace alone.
Ns replayed_end(const Timeline& timeline, const EditsByLine& edits = {}, OverheadMode mode = OverheadMode::keep,
                Bound bound = Bound::expected);

}  // namespace memtoll::model_tests
