#pragma once
#include "analyzer/trace/trace.hpp"

namespace memtoll {

// Marks each operation of a sealed trace whose times cannot be right as not trusted, and counts it as
// loss::bad_gpu_times. Whatever a reader had stretched to the end of such an operation is cut back.
void discard_impossible_gpu_times(Trace& trace);

}  // namespace memtoll
