// Sums the unified-memory migrations and faults of a process.
#pragma once
#include "analyzer/findings/totals.hpp"
#include "analyzer/trace/trace.hpp"

namespace memtoll {

// Migrations of every cause count. A figure whose source was not recorded stays empty.
UmTotals um_totals(const Trace& trace);

}  // namespace memtoll
