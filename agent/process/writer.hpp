// The writer thread's work: it empties every queue into the capture, one transaction a round.
#pragma once
#include <cstdint>
#include <memory>
#include <string>

#include "control/remote.hpp"
#include "cupti/recorder.hpp"
#include "process/own_thread.hpp"
#include "store/capture_file.hpp"
#include "store/notes.hpp"
#include "store/size_limit.hpp"
#include "store/windows.hpp"

namespace memtoll::agent {

class Writer {
 public:
  Writer(std::string folder, Ns origin, Notes& notes, Recorder& recorder, Windows& windows);
  ~Writer();

  // Returns once `thread` has been asked to finish and all is stored, or at once if no capture can be made.
  void run(OwnThread& thread);

 private:
  struct Tables;
  struct Counts {
    std::uint64_t calls = 0;
    std::uint64_t work_calls = 0;  // Those that gave the GPU something to do.
    std::uint64_t doubtful_calls = 0;
    std::uint64_t gpu_records = 0;
    std::uint64_t others = 0;
  };

  bool open(OwnThread& thread);
  bool round_is_due();
  bool round(bool last);
  void drain(Counts& counts);
  bool begin();
  void pace(std::size_t bytes);
  void note_state(const Counts& counts, bool last);
  void note_clock(bool last);
  void give_up(const std::string& error);
  void write_last_words(bool last);
  void close(OwnThread& thread);

  std::string folder_;
  Ns origin_;
  Notes& notes_;
  Recorder& recorder_;
  Windows& windows_;
  std::unique_ptr<CaptureFile> file_;
  std::unique_ptr<Tables> tables_;  // Null once a round has failed.
  std::unique_ptr<Remote> remote_;
  std::unique_ptr<SizeLimit> limit_;  // Null without one.
  Ns last_round_ = 0;
  Ns clock_offset_ = 0;
  bool has_committed_ = false;
  std::string failure_;
  std::uint64_t unwritten_rows_ = 0;
  std::int64_t cuda_error_ = 0;
};

}  // namespace memtoll::agent
