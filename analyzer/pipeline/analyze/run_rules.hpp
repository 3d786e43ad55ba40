// Runs the rules on one process.
#pragma once
#include "reports/rule.hpp"

namespace memtoll {

// Skips a rule whose data was not recorded. Sets each proposed finding's `rule`.
Proposals run_rules(const RuleInput& input);

}  // namespace memtoll
