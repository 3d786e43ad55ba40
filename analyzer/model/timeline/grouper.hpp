#pragma once
#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "analyzer/model/sites/locator.hpp"
#include "analyzer/model/timeline/captured_copies.hpp"
#include "analyzer/model/timeline/timeline.hpp"
#include "analyzer/trace/events.hpp"

namespace memtoll {

// Puts each node in its group, and keeps the groups' sums.
class Grouper {
 public:
  Grouper(const Trace& trace, Timeline& timeline, Locator& locator)
      : trace_(trace), timeline_(timeline), locator_(locator), captured_(locator) {}

  // `node` must have its dependencies already. `paging` is null if the thread's counters were not read.
  // `location` replaces that of the call's stack.
  void place(TimelineNode& node, const Event& event, ApiTraits api, const HostPaging* paging,
             std::optional<std::uint32_t> location);
  void finish();

 private:
  // Finds the value that holds the majority, if one does, in constant space.
  struct Vote {
    std::uint32_t value = 0;
    std::uint64_t lead = 0;
    void cast(std::uint32_t choice);
  };
  // How often a group has come again after a kernel, and the time of all kernels up to its first call and its last.
  struct Returns {
    std::uint64_t count = 0;
    Ns first = 0;
    Ns last = 0;
  };
  struct Votes {
    Vote range;
    Vote next_copy;
    Returns returns;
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
  std::uint8_t loop_at(Ns time) const;
  void count_return(const TimelineNode& node, const Group& group);
  bool repeats(const Group& group, const Returns& returns) const;
  void add_to_sums(Group& group, const TimelineNode& node, const HostPaging* paging);
  void note_order(const TimelineNode& node, const Group& group);

  const Trace& trace_;
  Timeline& timeline_;
  Locator& locator_;
  CapturedCopies captured_;
  GroupId last_group_ = 0;
  std::unordered_map<GroupKey, GroupId, KeyHash> groups_;
  Ns kernel_time_ = 0;
  std::vector<Votes> votes_;
  std::array<Thread, kMaxThreads> threads_;
  std::vector<GroupId> recent_waits_;  // The waits of all threads since the last node that was not a wait.
  Ns recent_waits_end_ = 0;
};

}  // namespace memtoll
