// Matches the collectives of a job's ranks, and works out what the job gains when some ranks arrive at them sooner.
// docs/reference/ranks.md explains the method. It compares no clocks.
#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/pipeline/merge/wall_time.hpp"

namespace memtoll {

// One finding of one process.
struct FindingShare {
  std::uint32_t finding_id = 0;
  std::size_t index = 0;  // In Meetings::gains.
  bool suspected = false;
  bool in_loop = false;
  Saving gross;
  Saving net;
};

struct JobGain {
  Saving gross;
  Saving cost;     // What the fixes cost once, on the rank where that is most.
  ProcessId pace;  // The rank that the fixed ones wait for most.
};

// Keeps a few numbers for each process in memory, and the lists in a scratch file.
class Collectives {
 public:
  // `meetings` is empty for a summary that lacks them.
  void add(const JobProcess& process, const std::optional<Meetings>& meetings, const std::vector<FindingShare>& shares);

  std::size_t processes() const { return members_.size(); }
  Ns duration() const;  // That of the process whose CUDA work lasts longest.

  // Call this once, with at least two processes. Returns why they do not match, as a clause, or nothing if they do.
  std::string match(const Clocks& clocks);
  std::size_t matched() const { return matched_; }

  using Chooser = std::function<bool(const FindingShare&)>;
  // After a match: what the job gains by the chosen fixes together.
  JobGain gain(const Chooser& chosen) const;
  // Without one: the least and the most that it can gain, if the ranks wait for each other at unknown points.
  std::pair<Ns, Ns> limits(const Chooser& chosen) const;

  // Visits the findings of all processes.
  void for_each_share(const std::function<void(const FindingShare&)>& visit) const;

 private:
  struct Meeting {
    std::uint32_t kernel = 0;
    std::int32_t inside_us = 0;
    std::int32_t spacing_us = 0;
  };
  struct StoredShare : FindingShare {
    std::size_t first = 0;  // In `gains_us_`.
    Ns whole = 0;
  };
  struct Member {
    JobProcess process;
    bool listed = false, cut = false, sends = false;
    std::size_t first = 0, count = 0;  // In `meetings_`.
    std::size_t skipped = 0;           // Its meetings before the first that all ranks have.
    Ns after = 0;
    std::vector<StoredShare> shares;
  };
  struct OwnGains;

  std::string why_not_comparable(const Clocks& clocks) const;
  std::string align();
  std::vector<Meeting> meetings_of(const Member& member) const;
  OwnGains own_gains(const Member& member, const Chooser& chosen) const;

  std::vector<Member> members_;
  Spool<Meeting> meetings_;
  Spool<std::int32_t> gains_us_;
  std::size_t matched_ = 0;
  bool all_matched_ = false;  // No rank has a meeting before or after those.
};

}  // namespace memtoll
