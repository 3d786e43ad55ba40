// Running pinned copies beside kernels, which `sync-copy` and `no-overlap` both propose.
#pragma once
#include "reports/parts/cause.hpp"

namespace memtoll {

bool is_large_pinned_copy(const Timeline& timeline, const Group& group);

// True where the call itself blocks, or the framework waits for it on the same line.
bool is_blocking_copy(const Timeline& timeline, const Group& group);

// Sets the proposal's change and price: the copies get a stream of their own and a second buffer.
void propose_overlap(const Subject& subject, const Cause& cause, Proposal& proposal);

// Sets the finding's fix and trap.
void advise_overlap(const Subject& subject, const Cause& cause, Finding& finding);

}  // namespace memtoll
