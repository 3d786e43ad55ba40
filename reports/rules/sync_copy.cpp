#include <fmt/core.h>

#include "analyzer/base/text.hpp"
#include "reports/common/overlap.hpp"
#include "reports/common/wording.hpp"

namespace memtoll::rules {
namespace {

void propose(const RuleInput& input, Proposals& proposals) {
  const Timeline& timeline = input.timeline;
  const auto blocks = [&](const Group& group) {
    return is_large_pinned_copy(timeline, group) && is_blocking_copy(timeline, group);
  };
  for (const SiteCalls& site_calls : calls_by_site(timeline, blocks)) {
    Proposal proposal = proposal_for(input, site_calls);
    Finding& finding = proposal.finding;
    finding.what = fmt::format("{}. The host was blocked for {}, and waited {} more for earlier GPU work.",
                               describe_copies(site_calls), format_duration(site_calls.blocked()),
                               format_duration(site_calls.waited()));
    finding.why = !site_calls.in_loop
                      ? "The call blocks, but it is in no loop, so there is no other step for it to overlap with."
                      : "The memory is pinned, but the call blocks, so these copies, the kernels and the host's own "
                        "work take turns.";
    advise_overlap(input, site_calls, finding);
    propose_overlap(input, site_calls, proposal);
    proposals.push_back(std::move(proposal));
  }
}

}  // namespace

Rule sync_copy() {
  return {"sync-copy",
          "Pinned copies made with a blocking call, so that nothing overlaps",
          {Source::copies, Source::api_calls},
          propose,
          {.needs_memory_kinds = true}};
}

}  // namespace memtoll::rules
