// Divides the gap before each call into work and waiting, from what was seen of the host.
#pragma once
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include "analyzer/model/host/borrowed_lines.hpp"
#include "analyzer/model/host/paces.hpp"
#include "analyzer/model/host/sampled_time.hpp"
#include "analyzer/model/timeline/threads.hpp"

namespace memtoll {

class HostGaps {
 public:
  HostGaps(const Trace& trace, Timeline& timeline, const Threads& threads);

  // Call this for each node in order, once it has its group. Where the host was seen, this replaces the guess in
  // `waited_for_threads`. It also sets `work`, `pace` and `paced`.
  void explain(TimelineNode& node, const Call& call);
  void finish();

 private:
  struct Split {
    Ns work = 0;
    Ns threads = 0;  // Waiting for other threads of the process.
    Ns outside = 0;  // Waiting for something else.
    Ns queue = 0;    // The part of `outside` in which it waited for a queue.
    Ns passive = 0;  // The part of `outside` in sleeps and reads.
    // The longest place of each.
    PlaceTime main_work, main_lock, main_wait, main_passive;
  };

  Split split(const PlaceTimes& times) const;
  void explain_seen(TimelineNode& node, const Call& call, SampledTime& samples);
  std::optional<std::uint32_t> users_thread(const SampledTime& samples) const;
  PlaceTimes add_sums(const TimelineNode& node, const Call& call, const PlaceTimes& times, const SampledTime& samples);
  void set_pace(TimelineNode& node, const Call& call, const Split& own, const Split& users, const SampledTime& samples);
  bool is_recorded(const TimelineNode& node) const {
    return timeline_.is_recorded({node.start - node.gap, node.start});
  }
  void explain_unseen(TimelineNode& node);
  void pace_loop_thread(TimelineNode& node, const Split& own, const Split& users);
  void pace_other_thread(TimelineNode& node, const Split& own);
  Ns without_missed_wait(TimelineNode& node, const Split& own, Ns work);
  void add_time(const TimelineNode& node, const PlaceTimes& times, bool beside);
  void note_feeding(const TimelineNode& node, std::uint32_t thread, const SampledTime& samples);

  Timeline& timeline_;
  const Threads& threads_;
  std::optional<SampledTime> samples_;  // Empty if the capture has none.
  Paces paces_;
  BorrowedLines lines_;
  PlaceTimes since_kernel_;
  std::map<GroupId, std::pair<Ns, Ns>> work_after_waits_;  // The number of such gaps, and their work.
  std::optional<std::uint32_t> launching_user_;            // The last thread that launched from a line of the user's.
  std::array<bool, kMaxThreads> uploads_{};
  Ns last_return_ = -kMaxTime;  // Of all calls so far.
  Ns gpu_until_ = -kMaxTime;
  bool has_queue_ = false;  // A thread has waited for a queue in the loop, so the threads depend on each other.
};

}  // namespace memtoll
