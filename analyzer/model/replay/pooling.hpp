// The two ways in which several places become one finding.
#pragma once
#include <vector>

#include "analyzer/model/replay/proposal.hpp"

namespace memtoll {

// A fault that is spread over many lines would be noise at each of them. This gives each rule one proposal for all its
// slight sites. `activity` is the length of the process's CUDA work.
std::vector<Proposal> pool_slight_sites(std::vector<Proposal> proposals, Ns activity);

// For fixes that only pay together.
void add_partner(Finding& lead, const Finding& partner);

}  // namespace memtoll
