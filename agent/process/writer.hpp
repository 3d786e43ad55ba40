// The writer thread. It works in rounds: each round empties all queues into the capture in one transaction.
#pragma once
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "control/remote_control.hpp"
#include "cupti/recorder.hpp"
#include "host/sampler.hpp"
#include "process/background_thread.hpp"
#include "store/capture_file.hpp"
#include "store/metadata.hpp"
#include "store/size_limit.hpp"
#include "store/windows.hpp"

namespace memtoll::agent {

class Writer {
 public:
  Writer(std::string folder, Ns origin, Metadata& metadata, Recorder& recorder, Windows& windows,
         const host::Sampler& sampler);
  ~Writer();

  // Returns once `thread` has been asked to finish and all is stored, or at once if no capture can be made.
  void run(BackgroundThread& thread);

  // Any thread may call these.
  enum class State : std::uint8_t { opening, writing, failed };
  State state() const { return state_; }
  // Says that recording stops for good, so the time from now on is no pause. What is still to come is stored at once.
  void expect_end() { ending_ = true; }

  // Empties the queues of what came between two captures. No writer may be running.
  static void discard_waiting_records();

 private:
  struct Tables;
  struct Counts {
    std::uint64_t calls = 0;
    std::uint64_t work_calls = 0;  // Calls that gave the GPU work.
    std::uint64_t maybe_captured_calls = 0;
    std::uint64_t gpu_records = 0;
    std::uint64_t others = 0;
  };

  bool open(BackgroundThread& thread);
  bool round_is_due();
  bool round(bool last);
  void drain(Counts& counts, bool last);
  bool begin();
  void commit_if_step_is_full(std::size_t bytes);
  void note_state(const Counts& counts, bool last);
  void note_clock(bool last);
  void give_up(const std::string& error);
  void store_write_failure(bool last);
  void close(BackgroundThread& thread);

  std::string folder_;
  Ns origin_;
  Metadata& metadata_;
  Recorder& recorder_;
  Windows& windows_;
  const host::Sampler& sampler_;
  std::unique_ptr<CaptureFile> file_;
  std::unique_ptr<Tables> tables_;  // Null once a round has failed.
  std::unique_ptr<RemoteControl> remote_;
  std::unique_ptr<SizeLimit> limit_;  // Null if there is no size limit.
  std::atomic<State> state_{State::opening};
  std::atomic<bool> ending_{false};
  Ns last_round_ = 0;
  Ns clock_offset_ = 0;
  bool has_committed_ = false;
  std::string failure_;
  std::uint64_t unwritten_rows_ = 0;
  std::int64_t cuda_error_ = 0;
};

}  // namespace memtoll::agent
