// Decides when a light recording opens and closes its windows.
#pragma once
#include <cstdint>
#include <optional>

#include "memtoll/events.hpp"

namespace memtoll::agent {

// A window lasts several steps, and the windows take about a twentieth of the run.
//
// Windows open at moments that follow from the time of day alone. So the ranks of a job record together. If they took
// turns, one of them would nearly always be recording, and would hold up all the others.
class WindowSchedule {
 public:
  static constexpr Ns kShortestWindow = 100 * kMillisecond;
  static constexpr Ns kShortestPeriod = 20 * kShortestWindow;
  static constexpr Ns kStepsInWindow = 4;

  // A length that is given replaces the schedule's own choice.
  WindowSchedule(std::optional<Ns> window, std::optional<Ns> period) : window_(window), period_(period) {}

  // The schedule begins with an open window, whose time counts from the end of its first call.
  bool is_open() const { return open_; }
  // `now` is the time since 1970. `was_called` says whether the program has called CUDA in that window. `step` is
  // how long its step seems to be, or 0.
  void advance(Ns now, bool was_called, Ns step);
  // When `advance` will probably open or close a window.
  Ns next_change() const { return next_change_; }

 private:
  Ns next_opening(Ns after, Ns length) const;

  std::optional<Ns> window_;
  std::optional<Ns> period_;
  bool open_ = true;
  bool is_first_ = true;
  std::optional<Ns> began_;
  Ns longest_ = 0;  // Of the windows so far.
  Ns last_advance_ = 0;
  Ns next_change_ = 0;
};

}  // namespace memtoll::agent
