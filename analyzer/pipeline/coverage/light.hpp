// What a light recording counted, what is estimated, and what it could not see.
#pragma once
#include <vector>

#include "analyzer/findings/not_seen.hpp"
#include "analyzer/model/timeline/timeline.hpp"

namespace memtoll::coverage {

// Empty for a full recording. The trace's windows must have been joined.
std::vector<NotSeen> gaps_of_light_recording(const Trace& trace, const Timeline& timeline);

}  // namespace memtoll::coverage
