// Tracks the recording windows (the time spans in which the agent records), and stores them in raw_window.
#pragma once
#include <deque>
#include <mutex>
#include <optional>

#include "memtoll/events.hpp"
#include "memtoll/sqlite.hpp"

namespace memtoll::agent {

// One thread opens and closes them, and the writer stores them. Times are absolute.
class Windows {
 public:
  void begin_at(Ns origin, bool paused);
  void open(Ns time);
  void close(Ns time);
  // Ends a window of a light recording. The time until the next one is no pause, because calls are still counted.
  void close_until_next(Ns time);

  // The total time paused so far. It is empty if recording has never been paused.
  std::optional<Ns> time_paused();

  void write(sqlite::Database& database);

 private:
  struct Window {
    Ns start = 0;
    std::optional<Ns> end;
  };

  void end_latest(Ns time);

  std::mutex mutex_;
  Ns origin_ = 0;
  Window latest_;
  std::deque<Window> unwritten_;
  std::optional<Ns> paused_since_;
  std::optional<Ns> paused_before_;
};

}  // namespace memtoll::agent
