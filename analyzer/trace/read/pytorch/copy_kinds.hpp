// The direction of a copy and the kinds of its memory, in each of the ways that PyTorch's profilers write them.
#pragma once
#include "analyzer/trace/read/pytorch/event.hpp"
#include "analyzer/trace/records.hpp"

namespace memtoll::read {

void describe_copy(const TraceEvent& event, Shape& shape);
void describe_memset(const TraceEvent& event, Shape& shape);

// From the number of a hipMemcpyKind, which HIP's calls have among their arguments.
Direction hip_direction(std::string_view number);

// ROCm does not say whether host memory is pinned, so that side is left unknown.
void set_rocm_direction(Shape& shape, Direction direction);

}  // namespace memtoll::read
