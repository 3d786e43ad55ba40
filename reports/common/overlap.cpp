#include "reports/common/overlap.hpp"

#include <fmt/core.h>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/text.hpp"
#include "reports/common/advice.hpp"
#include "reports/common/pinning.hpp"

namespace memtoll {
namespace {

// Kernels slow a copy a little, through the GPU's memory. A copy the other way slows it more: each direction of the
// link then also carries the other's requests and acknowledgements.
constexpr Estimate<double> kBesideKernels{1.2, 1.0, 1.0};
constexpr Estimate<double> kBothWays{1.8, 1.3, 1.0};

constexpr Advice kOverlap{.example = "overlap",
                          .fix =
                              "Use async copies on two streams, each with its own buffers, and give them the steps in "
                              "turn. Synchronize before the first step, and before you read the results.",
                          .trap =
                              "Two steps then run at once, so a step must not depend on the one before it, nor write "
                              "to the same memory. Wait for a copy before you read or refill its buffer."};

bool goes_both_ways(const Timeline& timeline, const SiteCalls& site_calls) {
  Ns other_way = 0;
  for (const Group& group : timeline.groups) {
    const bool opposite = group.crosses_link() && group.direction != site_calls.lead->direction;
    if (opposite && overlap(group.sums.span, site_calls.sums.span) > 0) accumulate(other_way, group.sums.gpu);
  }
  return other_way > site_calls.lead->sums.gpu / 2;
}

}  // namespace

bool is_large_pinned_copy(const Timeline& timeline, const Group& group) {
  return is_own_link_copy(timeline, group) && group.host_memory == MemoryKind::pinned && !group.small &&
         group.sums.calls > 0 && !is_staged_upload(timeline, group);
}

bool is_blocking_copy(const Timeline& timeline, const Group& group) {
  if (!group.traits.async) return true;
  const Location& location = timeline.location(group);
  const bool in_framework = location.framework != Framework::runtime && location.framework != Framework::driver;
  return in_framework && group.awaited_in_place;
}

void propose_overlap(const RuleInput& input, const SiteCalls& site_calls, Proposal& proposal) {
  if (!site_calls.in_loop) return;
  proposal.finding.price =
      fmt::format("A second set of buffers: {} on the GPU and as much pinned.", format_bytes(site_calls.sums.largest));
  const Estimate<double> slowdown = goes_both_ways(input.timeline, site_calls) ? kBothWays : kBesideKernels;
  for (const Bound bound : kBounds) {
    TimelineEdits& edits = proposal.edits[bound];
    edit(edits, site_calls.groups,
         {.call = {.scale = 0, .fixed = kAsyncCall},
          .op = {.scale = slowdown[bound]},
          .waiting = Waiting::lag,
          .own_stream = true});
    edit(edits, site_calls.waits, {.waiting = Waiting::lag});
  }
}

void advise_overlap(const RuleInput& input, const SiteCalls& site_calls, Finding& finding) {
  if (site_calls.in_loop) advise(input, site_calls, kOverlap, finding);
}

}  // namespace memtoll
