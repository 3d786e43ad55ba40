#include "store/windows.hpp"

#include <algorithm>
#include <utility>

#include "process/clock.hpp"

namespace memtoll::agent {
namespace {

// With this many windows waiting to be written, later ones are merged into the newest.
constexpr std::size_t kMaxUnwritten = 65'536;

}  // namespace

void Windows::begin_at(Ns origin, bool paused) {
  const std::lock_guard lock(mutex_);
  origin_ = origin;
  if (paused) paused_since_ = origin;
}

void Windows::open(Ns time) {
  const std::lock_guard lock(mutex_);
  if (paused_since_) paused_before_ = paused_before_.value_or(0) + std::max<Ns>(time - *paused_since_, 0);
  paused_since_.reset();
  if (unwritten_.size() == kMaxUnwritten) {
    latest_.end.reset();
    return unwritten_.back().end.reset();
  }
  latest_ = {std::max(time - origin_, latest_.end.value_or(-1) + 1)};  // The clock can step back.
  unwritten_.push_back(latest_);
}

void Windows::close(Ns time) {
  const std::lock_guard lock(mutex_);
  paused_since_ = time;
  if (!latest_.end) end_latest(time);
}

void Windows::close_until_next(Ns time) {
  const std::lock_guard lock(mutex_);
  end_latest(time);
}

void Windows::end_latest(Ns time) {
  latest_.end = std::max(time - origin_, latest_.start);
  if (unwritten_.empty()) unwritten_.push_back(latest_);
  unwritten_.back().end = latest_.end;
}

std::optional<Ns> Windows::time_paused() {
  const std::lock_guard lock(mutex_);
  if (!paused_since_) return paused_before_;
  return paused_before_.value_or(0) + std::max<Ns>(now() - *paused_since_, 0);
}

// A size limit may have moved the start of the open window, so a window is found by its missing end.
void Windows::write(sqlite::Database& database) {
  std::unique_lock lock(mutex_);
  const std::deque<Window> windows = std::exchange(unwritten_, {});
  lock.unlock();
  if (windows.empty()) return;
  auto close = database.prepare(
      "UPDATE raw_window SET end = max(start, ?) WHERE start = (SELECT max(start) FROM raw_window) AND end IS NULL");
  auto insert = database.prepare("REPLACE INTO raw_window VALUES (?, ?)");
  for (const Window& window : windows) {
    if (window.end) close.run(*window.end);
    if (!window.end || sqlite3_changes(database.get()) == 0) insert.run(window.start, window.end);
  }
}

}  // namespace memtoll::agent
