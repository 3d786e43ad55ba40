// PyTorch's profiler pastes names and arguments into its JSON without escaping them. An event that the scanner
// refuses for that is read here by its keys alone, which the profiler does write correctly.
#pragma once
#include "analyzer/trace/read/pytorch/event.hpp"

namespace memtoll::read {

// Reads the event that starts at the scanner's position. It has no phase if its fields cannot be made out.
TraceEvent scan_malformed_event(Scanner& json);

}  // namespace memtoll::read
