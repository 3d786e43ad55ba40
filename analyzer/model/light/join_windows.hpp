// Makes the windows of a light recording into one short run without gaps, which the model can read like any other.
#pragma once
#include "analyzer/trace/trace.hpp"

namespace memtoll::light {

// Keeps the whole steps of each window, and moves them back in time so that each follows the one before. It notes the
// moves in `trace.light`. The counts keep their real times.
void join_windows(Trace& trace);

}  // namespace memtoll::light
