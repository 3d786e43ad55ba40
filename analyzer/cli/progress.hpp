// The progress line of a long command.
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

// Draws one line on standard error, if that is a terminal, from half a second after construction until destruction. A
// separate thread draws it, so the work is not slowed. Call hide() before printing anything else.
class Progress {
 public:
  explicit Progress(std::size_t files = 1);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // Calls read_capture() on the next file. If that throws, the line is hidden.
  void read(const std::filesystem::path& file, const TraceSink& sink);

  // Shows work other than reading. `done` counts up to `total`, and must outlive this object.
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
