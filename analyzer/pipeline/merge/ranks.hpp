// Compares the ranks of a job.
#pragma once
#include <optional>
#include <string>

#include "analyzer/pipeline/merge/wall_time.hpp"

namespace memtoll {

// Formats ascending ranks as "0-3, 8", and cuts a long list short.
class RankList {
 public:
  void add(std::int64_t first, std::int64_t last);  // Skips ranks that were added already.
  std::uint64_t count() const { return count_; }
  std::string text() const;

 private:
  std::vector<std::pair<std::int64_t, std::int64_t>> shown_;
  std::int64_t last_ = -1;
  std::uint64_t count_ = 0;
  bool cut_ = false;
};

class Ranks {
 public:
  // Aligns the clocks if the processes form one job. They do unless the same rank ran on two hosts.
  Ranks(const Spool<JobProcess>& processes, Clocks& clocks);

  std::uint64_t count() const { return count_; }
  bool compared() const { return compared_; }
  const std::optional<Straggler>& straggler() const { return straggler_; }  // `host` and `finding` are not filled in.

  // The ranks below `size` that no process has.
  RankList missing(std::int64_t size) const;

  // When a process's last CUDA event would have ended on the shared clock, had it never waited for the straggler.
  Ns own_end(const JobProcess& process) const;

 private:
  using Measure = Ns (*)(const JobProcess&);

  Ns median(Measure measure) const;
  void find_straggler();
  void find_cause(Straggler& straggler) const;

  const Clocks& clocks_;
  Spool<std::int64_t> numbers_{kPendingItems};
  Spool<JobProcess> working_{kPendingItems};  // Each rank's busiest process, if it did anything, on the shared clock.
  std::uint64_t count_ = 0;
  bool compared_ = false;
  std::optional<Straggler> straggler_;
  JobProcess slowest_;
  Measure load_ = nullptr;  // The measure by which the straggler exceeds the ranks that wait for it.
};

}  // namespace memtoll
