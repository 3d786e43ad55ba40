// Combines several call sites into one finding, by pooling minor sites or by joining fixes that need each other.
#pragma once
#include <vector>

#include "analyzer/model/replay/proposal.hpp"

namespace memtoll {

// A problem that is spread over many lines would count as noise at each of them. This merges a rule's minor sites that
// have the same fix into one proposal. `activity` is the length of the process's CUDA work.
std::vector<Proposal> pool_minor_sites(std::vector<Proposal> proposals, Ns activity);

// Adds `partner` to `lead`, for two fixes that save time only together.
void add_partner(Finding& lead, const Finding& partner);

}  // namespace memtoll
