#pragma once
#include <array>
#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "analyzer/model/timeline/timeline.hpp"
#include "analyzer/trace/events.hpp"

namespace memtoll {

// Puts each node in its group, and keeps the groups' sums.
class Grouper {
 public:
  Grouper(const Trace& trace, Timeline& timeline) : trace_(trace), timeline_(timeline) {}

  // `node` must have its dependencies already. `paging` is null if the thread's counters were not read.
  void place(TimelineNode& node, const Event& event, ApiTraits api, const HostPaging* paging);
  void finish();

 private:
  // Finds the value that holds the majority, if one does, in constant space.
  struct Vote {
    std::uint32_t value = 0;
    std::uint64_t lead = 0;
    void cast(std::uint32_t choice);
  };
  struct Votes {
    Vote range;
    Vote next_copy;
  };
  struct Thread {
    GroupId copy = kNoGroup;                // The group of its last call other than a wait, if that call was a copy.
    GroupId unawaited_download = kNoGroup;  // A download that the host cannot read until the next wait.
    Ns copy_ready = 0;
    Ns last_end = 0;
  };
  struct KeyHash {
    std::size_t operator()(const GroupKey& key) const;
  };

  GroupKey key_of(const TimelineNode& node, const Event& event, ApiTraits api, const HostPaging* paging);
  std::uint32_t location_of(const Call& call);
  void add_to_sums(Group& group, const TimelineNode& node, const HostPaging* paging);
  void note_order(const TimelineNode& node, const Group& group);

  const Trace& trace_;
  Timeline& timeline_;
  std::unordered_map<GroupKey, GroupId, KeyHash> groups_;
  std::unordered_map<std::uint64_t, std::uint32_t> locations_by_stack_;
  std::unordered_map<std::string, std::uint32_t> locations_by_site_;
  std::vector<Votes> votes_;
  std::array<Thread, kMaxThreads> threads_;
  std::vector<GroupId> recent_waits_;  // The waits of all threads since the last node that was not a wait.
  Ns recent_waits_end_ = 0;
};

}  // namespace memtoll
