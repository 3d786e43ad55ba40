// Asks Julia for the names of the code that it compiled at run time. That code is in no file, so its names are gone
// once the process ends. Julia's system image and package images are ELF files, which the analyzer names later.
#pragma once
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "memtoll/events.hpp"
#include "process/background_thread.hpp"

namespace memtoll::stacks {

struct JuliaLine {
  std::string function;
  std::string file;
  int line = 0;
};

struct JuliaFrame {
  std::uint32_t id = 0;
  // The innermost inlined function comes first. Empty for the glue that Julia puts between functions.
  std::vector<JuliaLine> lines;
};

// It is never destroyed, and a forked child must not use it.
class Julia {
 public:
  Julia();  // Takes the loader's lock.

  bool is_present() const { return present_; }
  // Empty if the process has no Julia, or one whose frames can be named.
  const std::string& unreadable_reason() const { return unreadable_reason_; }

  // Only the writer thread calls these two.
  void ask(std::uint32_t frame, std::uintptr_t pc);
  // Waits for the answers, but at most `timeout`, and not at all once a look-up has lasted that long. Open questions
  // are left for the next call.
  std::vector<JuliaFrame> take_answers(Ns timeout);

 private:
  struct Question {
    std::uint32_t frame = 0;
    std::uintptr_t pc = 0;
  };
  struct FunctionInfo;

  std::vector<JuliaLine> look_up(std::uintptr_t pc) const;
  void serve();

  bool present_ = false;
  std::string unreadable_reason_;
  int (*function_info_)(FunctionInfo** found, std::uintptr_t pc, int skip_c, int no_inline) = nullptr;

  std::mutex mutex_;
  std::condition_variable asked_;
  std::condition_variable answered_;
  std::deque<Question> questions_;  // Each stays here until it is answered.
  std::vector<JuliaFrame> answers_;
  // A look-up begins only while the writer waits, so none begins once the agent has let an exiting process go on.
  bool writer_waits_ = false;
  std::optional<std::chrono::steady_clock::time_point> busy_since_;
  bool started_ = false;
  agent::BackgroundThread thread_;
};

}  // namespace memtoll::stacks
