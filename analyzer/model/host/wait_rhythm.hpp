// Tells a wait for a timer from one that takes as long whenever it begins, by how a series of them varies.
#pragma once
#include <cstdint>

#include "memtoll/events.hpp"

namespace memtoll {

class WaitRhythm {
 public:
  // `period` is the time since the wait before it ended.
  void add(Ns length, Ns period);

  // A timer makes up for the work before it, so its period is steadier than its length. It also makes up for its own
  // lateness, so that many periods together vary no more than one.
  bool is_timer() const;
  bool may_be_timer() const;
  // The length is steadier than the period.
  bool has_fixed_length() const;

 private:
  // How much a value changes from one time to the next.
  struct Changes {
    std::uint64_t count = 0;
    Ns last = 0;
    double sum = 0;

    void add(Ns value);
    double mean() const;
  };

  bool does_not_drift() const;

  Changes lengths_;
  Changes periods_;
  Changes runs_;  // Of several periods in a row.
  Ns run_ = 0;
};

}  // namespace memtoll
