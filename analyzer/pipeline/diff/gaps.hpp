// Whether a run could have shown something. Where it could not, the lack of that thing proves nothing.
#pragma once
#include <string_view>
#include <vector>

#include "analyzer/pipeline/diff/run.hpp"

namespace memtoll::diff {

using Gaps = std::vector<NotSeen>;

// For Run::gaps.
Gaps find_gaps(const Report& report, const Events& read, const std::vector<NotSeen>& whole);

Gaps gaps_in(const Run& run, const std::vector<Source>& sources);
Gaps gaps_in_times(const Run& run);           // In the calls, the GPU work or their times, which all savings rest on.
Gaps gaps_in_pageable_bytes(const Run& run);  // In the copies, or in the kinds of their memory.
Gaps gaps_for_rule(const Run& run, std::string_view rule);

bool is_a_stretch(const NotSeen& gap);       // A stretch of time is missing, and what was recorded is whole.
void add_new(Gaps& gaps, const Gaps& more);  // Each code stands once.

}  // namespace memtoll::diff
