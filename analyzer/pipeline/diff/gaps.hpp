// Finds the gaps in a run's recording. Where there is a gap, the absence of a finding proves nothing.
#pragma once
#include <string_view>
#include <vector>

#include "analyzer/pipeline/diff/run.hpp"

namespace memtoll::diff {

using Gaps = std::vector<NotSeen>;

// Computes Run::gaps.
Gaps find_gaps(const Report& report, const Events& read, const std::vector<NotSeen>& unfiltered);

Gaps gaps_in(const Run& run, const std::vector<Source>& sources);
Gaps gaps_in_times(const Run& run);  // In the calls, the GPU work or their times. Every saving depends on these.
Gaps gaps_in_pageable_bytes(const Run& run);  // In the copies, or in the kinds of their memory.
Gaps gaps_for_rule(const Run& run, std::string_view rule);

// The first gap that can make several steps look like one, or null.
const NotSeen* lost_records_of(const Run& run);

bool is_missing_time(const NotSeen& gap);    // A span of time is missing, but the rest is complete.
bool hides_only_graphs(const NotSeen& gap);  // Graphs were recorded whole, which leaves all times right.
void add_new(Gaps& gaps, const Gaps& more);  // Skips the gaps whose code is there already.

}  // namespace memtoll::diff
