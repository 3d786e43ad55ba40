// Fits advice in CUDA.jl's terms to what a program does already.
#pragma once
#include "reports/common/advice.hpp"

namespace memtoll {

// Call this once `finding` has the fix of the example that `advice` names.
void fit_to_julia_program(const RuleInput& input, const Group& lead, const Advice& advice, Finding& finding);

}  // namespace memtoll
