// Fits advice in CUDA.jl's terms to what a program does already.
#pragma once
#include "reports/common/advice.hpp"

namespace memtoll {

// Rewords the fix in `finding`, which came from `advice`, if it names a call that the program makes already.
void fit_to_julia_program(const RuleInput& input, const Group& lead, const Advice& advice, Finding& finding);

}  // namespace memtoll
