// What each process adds to a report, kept in bounded memory, and the wall time that comes of it.
#pragma once
#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "analyzer/base/sorter.hpp"
#include "analyzer/findings/report.hpp"

namespace memtoll {

// Of each list that has an item for every process. The rest lies in a scratch file.
inline constexpr std::size_t kItemsInMemory = 4096;
inline constexpr std::size_t kPendingItems = 256;  // For a list that is never sorted.

inline constexpr std::int64_t kNone = std::numeric_limits<std::int64_t>::max();  // No rank, or no process id.

// When a process's own clock began, counted from 1970 by its host's.
Ns origin_of(const Facts& facts);

// A process, as far as merging needs it.
struct JobProcess {
  std::int64_t rank = kNone;
  std::int64_t pid = kNone;
  std::uint32_t clock = 0;
  Interval lifetime;  // These two count from 1970, by that clock.
  Interval active;
  Ns blocked = 0;
  Ns kernels = 0;
  Ns collective = 0;
  Ns busy = 0;

  bool ranked() const { return rank != kNone; }
  ProcessId who() const;
};

// The hosts of a job started together, whatever their clocks say. So only times of one host are compared as they are.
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
struct Share {
  std::uint32_t subject = 0;  // Shares of one subject are taken together.
  Interval when;              // Shares whose intervals overlap ran side by side.
  Ns end = 0;                 // Of its last CUDA event.
  Ns own_end = 0;             // The same, had it not waited for a straggler.
  Saving saving;
};

class WallSavings {
 public:
  void add(const Share& share) { shares_.push(share); }
  std::vector<Saving> finish(std::size_t subjects);

 private:
  struct Order {
    auto operator()(const Share& share) const { return std::tuple(share.subject, share.when.start, share.when.end); }
  };
  Sorter<Share, Order> shares_{kItemsInMemory};
};

// How long any of the processes was within that span of its own.
Ns covered_time(const Spool<JobProcess>& members, const Clocks& clocks, Interval JobProcess::*span_of);

}  // namespace memtoll
