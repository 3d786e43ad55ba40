#pragma once
#include "analyzer/trace/trace.hpp"

namespace memtoll {

// Finds the operations of a sealed trace whose times cannot be right, marks them as not trusted, and counts them as
// loss::bad_gpu_times. Anything that a reader had extended to the end of such an operation is shortened again.
void discard_impossible_gpu_times(Trace& trace);

}  // namespace memtoll
