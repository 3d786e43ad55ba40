// The fix that overlaps pinned copies with kernels, which `sync-copy` and `no-overlap` both propose.
#pragma once
#include "reports/common/site_calls.hpp"

namespace memtoll {

bool is_large_pinned_copy(const Timeline& timeline, const Group& group);

// True where the call itself blocks, or the framework waits for it on the same line.
bool is_blocking_copy(const Timeline& timeline, const Group& group);

// Sets the proposal's change and price: the copies get a stream of their own and a second buffer.
void propose_overlap(const RuleInput& input, const SiteCalls& site_calls, Proposal& proposal);

// Sets the finding's fix and trap.
void advise_overlap(const RuleInput& input, const SiteCalls& site_calls, Finding& finding);

}  // namespace memtoll
