// What a light recording counted, what is estimated, and what it could not see.
#pragma once
#include <vector>

#include "analyzer/findings/report.hpp"
#include "analyzer/model/timeline/timeline.hpp"

namespace memtoll::coverage {

inline constexpr std::string_view kCountsDivided = "counts_divided";

// True of a report whose figures were scaled from the windows of a light recording.
bool is_estimated(const Report& report);

// Empty for a full recording. The trace's windows must have been joined.
std::vector<NotSeen> gaps_of_light_recording(const Trace& trace, const Timeline& timeline);

}  // namespace memtoll::coverage
