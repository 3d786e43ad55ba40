// Shows that long work goes on.
#pragma once
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <string>
#include <thread>

#include "analyzer/trace/read/read.hpp"

namespace memtoll::cli {

// One line on standard error, if that is a terminal, from half a second after this is made until it is destroyed.
// A thread of its own draws it, so the work pays nothing. Call hide() before printing meanwhile.
class Progress {
 public:
  explicit Progress(std::size_t files = 1);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // read_capture() on the next of the files. If it throws, the line is hidden.
  void read(const std::filesystem::path& file, const TraceSink& sink);

  // Other work. `done` counts up to `total`, and must outlive this.
  void show(std::string activity, const std::atomic<std::uint64_t>* done = nullptr, std::uint64_t total = 0);
  void hide();

 private:
  void tick();
  std::string line(std::int64_t seconds) const;

  const std::size_t files_;
  std::mutex mutex_;  // Guards the rest, and the terminal.
  std::condition_variable ending_;
  std::size_t begun_ = 0;
  std::string file_;
  std::string activity_;  // Empty while hidden.
  const std::atomic<std::uint64_t>* done_ = nullptr;
  std::uint64_t total_ = 0;
  bool drawn_ = false;
  bool ended_ = false;
  std::thread thread_;
};

}  // namespace memtoll::cli
