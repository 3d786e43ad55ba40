#include <fmt/core.h>

#include "analyzer/support/text.hpp"
#include "reports/parts/overlap.hpp"
#include "reports/parts/wording.hpp"

namespace memtoll::rules {
namespace {

void propose(const Subject& subject, Proposals& proposals) {
  const Timeline& timeline = subject.timeline;
  const auto blocks = [&](const Group& group) {
    return is_large_pinned_copy(timeline, group) && is_blocking_copy(timeline, group);
  };
  for (const Cause& cause : causes_by_site(timeline, blocks)) {
    Proposal proposal = proposal_for(subject, cause);
    Finding& finding = proposal.finding;
    finding.what =
        fmt::format("{}. The host was blocked for {}, and waited {} more for earlier GPU work.", describe_copies(cause),
                    format_duration(cause.blocked()), format_duration(cause.waited()));
    finding.why = cause.sums.count < kLoop
                      ? "The call blocks, but it is in no loop, so there is no other step for it to overlap with."
                      : "The memory is pinned, but the call blocks, so these copies, the kernels and the host's own "
                        "work take turns.";
    advise_overlap(subject, cause, finding);
    propose_overlap(subject, cause, proposal);
    proposals.push_back(std::move(proposal));
  }
}

}  // namespace

Rule sync_copy() {
  return {"sync-copy",
          "Pinned copies made with a blocking call, so that nothing overlaps",
          {Source::copies, Source::api_calls},
          propose};
}

}  // namespace memtoll::rules
