// What the agent said of the sources that it recorded all the same.
#pragma once
#include <vector>

#include "analyzer/findings/report.hpp"
#include "analyzer/trace/trace.hpp"

namespace memtoll::coverage {

std::vector<NotSeen> caveats(const Trace& trace);

}  // namespace memtoll::coverage
