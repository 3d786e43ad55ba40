// "Not seen" entries for the sources that the agent recorded, but with a warning.
#pragma once
#include <vector>

#include "analyzer/findings/report.hpp"
#include "analyzer/trace/trace.hpp"

namespace memtoll::coverage {

std::vector<NotSeen> caveats(const Trace& trace);

}  // namespace memtoll::coverage
