#pragma once
#include "analyzer/trace/trace.hpp"

namespace memtoll {

// Takes the times from each operation of a sealed trace whose times cannot be right, and counts those operations as
// loss::bad_gpu_times. Whatever a reader had stretched to the end of such an operation is cut back.
void discard_impossible_gpu_times(Trace& trace);

}  // namespace memtoll
