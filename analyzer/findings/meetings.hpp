// Where one process meets the other ranks of its job, and how much sooner each fix lets it arrive there.
#pragma once
#include <cstdint>
#include <vector>

#include "memtoll/events.hpp"

namespace memtoll {

// A meeting is a collective of NCCL that no rank can finish before all have arrived. A summary holds thousands of them,
// so their times are whole microseconds. Each list has one entry for each meeting.
struct Meetings {
  // How what one finding saves is spread over the run.
  struct Gains {
    std::vector<std::int32_t> us;  // The part of `whole` that comes between the meeting before and this one.
    Ns whole = 0;                  // The rest of it comes after the last meeting.
  };

  std::vector<std::uint32_t> kernels;    // A hash of the kernel's name.
  std::vector<std::int32_t> inside_us;   // The time in NCCL's kernels since the meeting before, with this one.
  std::vector<std::int32_t> spacing_us;  // From the end of the meeting before to the end of this one. The first is 0.
  Ns after = 0;                          // From the end of the last meeting to the last CUDA event.
  bool cut = false;                      // The process had more meetings than are listed.
  bool sends = false;                    // It also sends or receives, which involves only some ranks.
  std::vector<Gains> gains;              // For each of Report::findings, and then of Report::not_worth_fixing.
};

}  // namespace memtoll
