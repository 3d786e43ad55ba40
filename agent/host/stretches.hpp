// Joins the samples of one thread into stretches, and queues them for the writer.
#pragma once
#include <optional>

#include "store/records.hpp"

namespace memtoll::host {

class Stretches {
 public:
  // The next sample will stand for all the time since `start`. Call it only while no stretch is open.
  void begin_at(Ns start) { start_ = start; }

  // `sample.end` is the time of the sample. Its start is ignored.
  void add(const agent::HostRecord& sample);

  // Ends the open stretch at its last sample, or at `end` if that is later.
  void close(Ns end = 0);

  // Queues the open stretch as far as it is known, if it has not been queued for a while.
  void save(Ns time);

  bool is_open() const { return open_.has_value(); }
  Ns unchanged_for() const { return open_ ? open_->end - open_->start : 0; }

 private:
  std::optional<Ns> start_;
  std::optional<agent::HostRecord> open_;
  Ns queued_until_ = 0;
};

}  // namespace memtoll::host
