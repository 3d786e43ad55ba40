// Finds the switch with which a library turns off a stall of its own. The table is examples/advice/switches.
#pragma once
#include "reports/common/examples.hpp"
#include "reports/rule.hpp"

namespace memtoll {

// The entry whose stall these calls are, or null. Of several, it is that of the library nearest to the user's line.
const Example* switch_for(const RuleInput& input, const Group& group);

// The kernels, memsets and copies within a GPU that the switch removes together with its stall.
std::vector<GroupId> work_removed_by(const RuleInput& input, const Example& entry);

}  // namespace memtoll
