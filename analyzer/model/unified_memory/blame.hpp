#pragma once
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "analyzer/model/unified_memory/page_event.hpp"

namespace memtoll::um {

// Works out which accessor waited for each unified-memory record, and for how long. Records carry no thread, stream or
// correlation id, so they are matched by time.
class Blame {
 public:
  Blame(const Trace& trace, const Timeline& timeline, Activity& activity);

  // Sets the accessor, pass and stall of a page event. Events must come in time order.
  void assign(const UmEvent& event, PageEvent& page_event);

  // Sets the accessors' weights.
  void finish();

 private:
  // A GPU operation, or a call that waits for the GPU.
  struct Work {
    Ns start = 0;
    Ns end = 0;
    GroupId group = 0;
    ShapeId shape = 0;  // 0 for a wait.
    std::uint64_t serial = 0;
    Ns stall = 0;
    Ns evicting = 0;
  };
  using Schedule = Sorter<Work, By<&Work::start>>;

  struct ProcessorState {
    std::vector<Work> running;
    Estimate<Ns> counted_until{-kMaxTime, -kMaxTime, -kMaxTime};
  };
  // Operations of one group and shape, which should all take about as long.
  struct Launches {
    double count = 0;
    double time = 0;
    double stall = 0;
    double evicting = 0;
  };

  static Schedule schedule_of(const Timeline& timeline);
  void advance_to(Ns time);
  void retire(ProcessorState& state, Ns now);
  Work* running_on(ProcessorState& state, Ns now);
  bool any_gpu_busy(Ns now) const { return busy_until_ > now; }
  AccessorId accessor_of(std::int32_t device, GroupId group);
  AccessorId host_accessor(const UmEvent& event);
  AccessorId add(Accessor accessor);
  void count_pass(PageEvent& page_event, std::uint64_t serial);
  void count_stall(PageEvent& page_event, ProcessorState& state, Interval within) const;

  const Trace& trace_;
  const Timeline& timeline_;
  Activity& activity_;
  const Schedule schedule_;
  Schedule::Cursor next_;
  std::map<std::int32_t, ProcessorState> states_;
  std::map<std::pair<GroupId, ShapeId>, Launches> stalled_;
  // Launches without faults, by location and not by group, so that warm-up is compared with the loop after it.
  std::map<std::pair<std::uint32_t, ShapeId>, Launches> clean_;
  std::map<std::pair<std::int32_t, GroupId>, AccessorId> by_group_;
  std::map<StackId, AccessorId> by_code_;
  std::map<std::string, AccessorId> by_site_;
  std::vector<std::uint64_t> last_serials_;  // By accessor.
  std::uint64_t serial_ = 0;                 // Of the latest operation.
  Ns busy_until_ = -kMaxTime;
  GroupId latest_group_ = kNoGroup;  // The group of the latest operation or wait.
  StackId code_ = 0;                 // The code of the latest CPU fault since that operation or wait.
};

}  // namespace memtoll::um
