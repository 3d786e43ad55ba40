// Puts the processes of a run on one clock, and computes the run's wall time and savings in bounded memory.
#pragma once
#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "analyzer/base/sorter.hpp"
#include "analyzer/findings/report.hpp"

namespace memtoll {

// A list with an item for every process keeps this many in memory, and the rest in a scratch file.
inline constexpr std::size_t kItemsInMemory = 4096;
inline constexpr std::size_t kPendingItems = 256;  // For a list that is never sorted.

inline constexpr std::int64_t kNone = std::numeric_limits<std::int64_t>::max();  // No rank, or no process id.

// The zero of a process's timestamps, in nanoseconds since 1970 by its host's clock.
Ns origin_of(const Facts& facts);

// A process, as far as merging needs it.
struct JobProcess {
  std::int64_t rank = kNone;
  std::int64_t pid = kNone;
  std::uint32_t clock = 0;
  Interval lifetime;  // `lifetime` and `active` are since 1970, by the clock of the host.
  Interval active;
  Ns blocked = 0;
  Ns kernels = 0;
  Ns collective = 0;
  Ns busy = 0;

  bool ranked() const { return rank != kNone; }
  ProcessId who() const;
};

// "rank 3", "process 4711" or "one process".
std::string name_of(const ProcessId& who);

// Maps each host's times to a shared clock. The hosts of a job are assumed to start together, whatever their clocks
// say, so only times from one host are compared directly.
class Clocks {
 public:
  JobProcess add_process(const ProcessSummary& process);

  // From now on, each host's time counts from the start of its first rank.
  void align();
  Interval shared(std::uint32_t clock, Interval span) const;

  std::uint64_t hosts() const { return hosts_; }

 private:
  std::map<std::string, std::uint32_t> ids_;
  std::vector<Ns> first_ranks_;  // kNone where no rank ran.
  Ns earliest_ = kNone;
  std::uint64_t hosts_ = 0;
  bool aligned_ = false;
};

// What one process saves by one finding, or by all.
struct ProcessSaving {
  std::uint32_t finding_id = 0;  // Savings with the same id are combined.
  Interval when;                 // Processes whose intervals overlap ran concurrently.
  Ns end = 0;                    // The end of its last CUDA event.
  Ns own_end = 0;                // The same, had it not waited for a straggler.
  Saving saving;
};

class WallSavings {
 public:
  void add(const ProcessSaving& part) { savings_.push(part); }
  std::vector<Saving> finish(std::size_t finding_count);

 private:
  struct Order {
    auto operator()(const ProcessSaving& part) const {
      return std::tuple(part.finding_id, part.when.start, part.when.end);
    }
  };
  Sorter<ProcessSaving, Order> savings_{kItemsInMemory};
};

// The length of the union of one span, such as `lifetime`, over all processes.
Ns covered_time(const Spool<JobProcess>& processes, const Clocks& clocks, Interval JobProcess::*span_of);

}  // namespace memtoll
