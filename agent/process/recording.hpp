// One capture, and the threads that fill it. It covers either a whole process, or one block of a program that has
// loaded the agent itself. A process records its blocks one after the other.
#pragma once
#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

#include "control/controller.hpp"
#include "cupti/driver.hpp"
#include "cupti/recorder.hpp"
#include "host/sampler.hpp"
#include "process/background_thread.hpp"
#include "process/writer.hpp"

namespace memtoll::agent {

// The flags of memtoll_begin_block.
inline constexpr std::uint32_t kLightBlock = 1;
inline constexpr std::uint32_t kSubscriberIsIdle = 2;  // If another client holds CUPTI, it has no records to lose.

// Flushing and writing have separate threads, so that a stalled disk does not stop the flushes, and a stalled CUPTI
// does not stop the commits.
class Recording {
 public:
  Recording(Metadata& metadata, Recorder& recorder, std::string folder);

  // Call this while the CUDA driver starts.
  void start_with_driver();
  // Call this as the process exits.
  void finish(int status);

  // CUDA may have started long ago, or not yet. Returns why the block is not being recorded, or else nothing. `flags`
  // are the options of memtoll_begin_block.
  std::string begin_block(std::uint32_t flags);
  // Stops recording, and waits briefly for the block's GPU work. Returns true once the capture is closed. In a `hurry`,
  // work that runs for 2 s more loses its times.
  bool end_block(bool hurry);
  bool is_open() const { return !closed_; }
  // Ends the threads that remain after the block. Only if this returns true may the object be destroyed.
  bool retire();

 private:
  bool start_threads(Ns origin);
  void close();
  void keep_flushing();
  void release_once_drained();
  void tell_of_refusal();
  void tell_of_leak();

  Metadata& metadata_;
  Recorder& recorder_;
  std::string folder_;
  Windows windows_;
  Controller controller_{recorder_, windows_};
  Driver driver_;
  host::Sampler sampler_;
  std::optional<Writer> writer_;
  BackgroundThread flush_thread_;
  BackgroundThread write_thread_;
  bool tells_of_refusal_ = true;
  bool closed_ = false;
  std::atomic<Ns> ending_since_{0};  // On the monotonic clock. It is 0 until the block ends.
};

}  // namespace memtoll::agent
