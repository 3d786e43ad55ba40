// What the unified-memory rules can win, said as changes to the timeline.
#pragma once
#include <map>
#include <string>

#include "analyzer/model/timeline/rates.hpp"
#include "analyzer/model/unified_memory/activity.hpp"
#include "reports/rule.hpp"

namespace memtoll::um {

// How much sooner each actor would be done. Negative where the fix costs more than the faults.
using StallReduction = std::map<AccessorId, Estimate<Ns>>;

// How long the actor lost to these faults.
Ns stall_of(const Accessor& accessor, const Tally& tally);

// Of the link between a GPU and the host.
Rate link_rate(const RuleInput& input, const Accessor& accessor, const Tally& tally);

// Adds what the actor wins when the pages come in bulk, just before it needs them, and not by faults.
void relieve_by_prefetch(const RuleInput& input, AccessorId id, const Tally& tally, StallReduction& relief);

// Shortens the kernels that stalled. Time won outside any GPU operation becomes a negative cost.
Estimate<TimelineEdits> change_for(const RuleInput& input, const StallReduction& relief);

// The same saving as a bare cost, from replays of its own. One kernel can stall on a hotspot and on thrashing pages,
// and two proposals that edited it would exclude each other. It counts only what it adds once the faults of the
// patterns up to `cured` are gone, so no time is claimed twice.
Estimate<TimelineEdits> change_beyond(const RuleInput& input, const StallReduction& relief, Pattern cured);

// Where the stall and the prefetch's cost come from.
std::string describe_basis(const RuleInput& input, const Accessor& accessor, const Tally& tally);

}  // namespace memtoll::um
