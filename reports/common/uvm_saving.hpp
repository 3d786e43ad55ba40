// Estimates what the fixes of the unified-memory rules save, as edits to the timeline.
#pragma once
#include <map>
#include <string>

#include "analyzer/model/timeline/rates.hpp"
#include "analyzer/model/unified_memory/activity.hpp"
#include "reports/rule.hpp"

namespace memtoll::um {

// How much sooner each accessor would finish. It is negative if the fix costs more than the faults.
using StallReduction = std::map<AccessorId, Estimate<Ns>>;

// The time that the accessor lost to these faults.
Ns stall_of(const Accessor& accessor, const Tally& tally);

// The rate of the link between a GPU and the host.
Rate link_rate(const RuleInput& input, const Accessor& accessor, const Tally& tally);

// Adds what the accessor saves if its pages are prefetched just before it needs them, instead of being faulted in.
void add_prefetch_reduction(const RuleInput& input, AccessorId id, const Tally& tally, StallReduction& reduction);

// Shortens the kernels that stalled. Time saved outside any GPU operation becomes a negative cost.
Estimate<TimelineEdits> change_for(const RuleInput& input, const StallReduction& reduction);

// Like change_for(), but runs its own replays and returns the saving as a negative cost with no edits. One kernel can
// stall both on a hotspot and on thrashing pages, and two proposals that edited it would exclude each other. The saving
// is what remains once the faults of the patterns up to `cured` are fixed, so no time is claimed twice.
Estimate<TimelineEdits> change_beyond(const RuleInput& input, const StallReduction& reduction, Pattern cured);

// A sentence that says how the stall and the prefetch's cost were estimated.
std::string describe_basis(const RuleInput& input, const Accessor& accessor, const Tally& tally);

}  // namespace memtoll::um
