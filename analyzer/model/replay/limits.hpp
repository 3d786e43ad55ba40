// Says what keeps a fix from saving more, and why its range is wide.
#pragma once
#include "analyzer/findings/finding.hpp"
#include "analyzer/model/replay/saving_calculator.hpp"

namespace memtoll {

// `finding` is that of the proposals in `added`, which are made after those in `made`.
void explain_limits(const Timeline& timeline, SavingCalculator& calculator, const Selection& made,
                    const Selection& added, Finding& finding);

}  // namespace memtoll
