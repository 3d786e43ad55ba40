#pragma once
#include <cstdint>
#include <map>

#include "analyzer/model/unified_memory/page_event.hpp"

namespace memtoll::um {

// Follows the live allocations through time.
class Buffers {
 public:
  explicit Buffers(const Trace& trace) : next_(trace.allocations) {}

  // Sets the buffer and lifetime of a page event. Events must come in time order.
  void place(PageEvent& page_event);

  // Sets the peaks of managed and device memory.
  void finish(Activity& activity);

 private:
  struct Live {
    Buffer buffer;
    std::uint64_t lifetime = 0;
  };
  struct Level {
    std::uint64_t now = 0;
    std::uint64_t peak = 0;
  };

  void advance_to(Ns time);

  decltype(Trace::allocations)::Cursor next_;
  std::map<std::uint64_t, Live> live_;
  std::uint64_t lifetimes_ = 0;
  Level managed_;
  std::map<std::int32_t, Level> device_;
};

// Finds where the buffers of the activity's extents were allocated.
void locate_buffers(const Trace& trace, Activity& activity);

}  // namespace memtoll::um
