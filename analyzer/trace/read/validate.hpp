// The checks that every record passes on its way into a Trace, whatever the format.
#pragma once
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>

#include "analyzer/trace/read/limits.hpp"
#include "analyzer/trace/trace.hpp"

namespace memtoll::read {

// Stands for a time that is absent or out of range. It fails every check.
inline constexpr Ns kNoTime = std::numeric_limits<Ns>::min();

inline bool is_valid(Ns time) { return time >= -kMaxTime && time <= kMaxTime; }
inline bool is_valid(Ns start, Ns end) { return start >= -kMaxTime && start <= end && end <= kMaxTime; }
inline bool is_valid_device(std::int64_t device) { return device >= 0 && device < limit::kDevices; }

inline bool has_duration(UmKind kind) {
  return kind != UmKind::cpu_fault && kind != UmKind::thrashing && kind != UmKind::remote_map;
}

inline Ns end_of(Ns start, Ns duration) {
  return is_valid(start) && is_valid(0, duration) ? start + duration : kNoTime;
}

// Each of these returns false, and adds nothing, for a record that makes no sense.
// An operation with impossible times is kept for the totals, and counted as loss::bad_gpu_times.
bool add_if_valid(Trace& trace, GpuOp op);
bool add_if_valid(Trace& trace, const Call& call);
bool add_if_valid(Trace& trace, const Range& range);
bool add_if_valid(Trace& trace, const Allocation& allocation);
bool add_if_valid(Trace& trace, UmEvent event);

bool is_valid(const Shape& shape);

// Adds stacks to traces until together they fill limit::kStackBytes. Later ones are counted as lost.
class StackBudget {
 public:
  StackId add(Trace& trace, Stack stack);
  bool spent() const { return bytes_ > limit::kStackBytes; }

 private:
  std::size_t bytes_ = 0;
};

}  // namespace memtoll::read
