#pragma once
#include "reports/rule.hpp"

namespace memtoll {

// What every rule proposes whose sources were recorded, each finding with its rule's name.
Proposals run_rules(const RuleInput& input);

}  // namespace memtoll
