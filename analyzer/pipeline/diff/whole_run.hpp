// The calls of a light recording, as `diff` and `check` compare them.
#pragma once
#include <vector>

#include "analyzer/model/timeline/timeline.hpp"
#include "analyzer/pipeline/diff/run.hpp"

namespace memtoll::diff {

// Takes the calls of the windows, one entry for each group. Counted calls get their exact numbers and bytes. Everything
// else is scaled to the whole run.
std::vector<Calls> calls_of_whole_run(const Trace& trace, const Timeline& timeline, std::vector<Calls> by_group);

}  // namespace memtoll::diff
