// What the host's threads did between their CUDA calls, and which of it sets a pace that no other fix can beat.
#pragma once
#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/model/replay/edits.hpp"
#include "analyzer/model/sites/locate.hpp"

namespace memtoll {

enum class HostActivity : std::uint8_t {
  unseen,
  // The thread's own work, which takes as long whenever it begins.
  code,
  loading,    // A DataLoader without workers builds a batch.
  receiving,  // It takes a finished batch over from a worker, which can be slow to answer while it is busy.
  compiling,
  garbage,
  no_core,
  file,
  // It waits.
  threads,  // For a lock, or for another thread's result.
  loader,   // For a DataLoader's workers.
  queue,
  socket,  // Or a pipe.
  sleep,
  child,
};

constexpr bool is_work(HostActivity activity) {
  return activity >= HostActivity::code && activity <= HostActivity::file;
}

// An activity at one place in the program.
struct HostPlace {
  HostActivity activity = HostActivity::unseen;
  bool located = false;     // It has a stack. Without one, only the CUDA call that comes next says where it is.
  bool in_package = false;  // The code that ran is a library's, other than NumPy or one of PyTorch's operators.
  Ns before_upload = 0;     // The loop's time here after which a large upload came before any kernel.
  Location location;
  std::string function;  // What ran there, such as "aten::randn" or "collate (collate.py)".
};

using HostPlaceId = std::uint32_t;  // 0 is the place of all that was not seen.

// The time at one place before the calls of one group.
struct HostSums {
  Ns time = 0;
  Ns idle = 0;  // How long the GPU had nothing to do meanwhile.
  Ns longest = 0;
  std::uint64_t gaps = 0;
  bool beside = false;  // It is on a thread that launches no kernels.

  HostSums& operator+=(const HostSums& other) {
    accumulate(time, other.time);
    accumulate(idle, other.idle);
    longest = std::max(longest, other.longest);
    gaps += other.gaps;
    return *this;
  }
};

// Something that keeps a thread from going on sooner when a fix has sped up its CUDA calls.
struct Pace {
  HostPlaceId place = 0;
  GroupId group = 0;  // Of the call that comes next.
  // It is the work of a thread beside the loop. Otherwise the loop waits for something that comes in its own time.
  bool beside = false;
  bool by_the_clock = false;  // What it waits for was seen to come at a fixed rate.
  Estimate<bool> holds;       // These differ where the capture cannot tell whether it does.
};

struct HostUse {
  std::vector<HostPlace> places{1};
  std::map<std::pair<GroupId, HostPlaceId>, HostSums> sums;
  std::vector<Pace> paces{1};  // By TimelineNode::pace. The first stands for none.
  Ns feeding = 0;              // How long other Python threads worked while the loop waited for a queue.
};

}  // namespace memtoll
