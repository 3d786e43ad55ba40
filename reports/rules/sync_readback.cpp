#include <fmt/core.h>

#include "analyzer/base/text.hpp"
#include "reports/common/advice.hpp"
#include "reports/common/small.hpp"
#include "reports/common/wording.hpp"

namespace memtoll::rules {
namespace {

constexpr Advice kReadOnce{
    .example = "read_once",
    .fix =
        "Keep the values on the GPU and read them once, after the loop. If the host needs each one, copy it to pinned "
        "memory without blocking, and read it a step later, behind an event.",
    .trap =
        "If the value decides whether the loop goes on, you can test it only every few steps, which runs extra ones. A "
        "copy back that does not block needs a wait before its result is read.",
    .edits_the_call = true};

void read_once(const RuleInput& input, const SiteCalls& site_calls, Proposal& proposal) {
  edit(proposal, site_calls.waits, {.waiting = Waiting::skip, .removed = true});
  // The value is still used, on the GPU, so the framework's own time for it mostly stays.
  edit(proposal.edits.low, site_calls.groups,
       {.call = {.scale = 0, .fixed = 5 * kMicrosecond}, .waiting = Waiting::skip});
  edit(proposal.edits.expected, site_calls.groups, {.waiting = Waiting::skip, .removed = true});
  edit(proposal.edits.high, site_calls.groups,
       {.waiting = Waiting::skip,
        .removed = true,
        .gap_saved = dispatch_time(framework_of(input, site_calls)).expected});
}

void propose(const RuleInput& input, Proposals& proposals) {
  for (const SiteCalls& site_calls : small_copies_of_kind(input.timeline, SmallCopy::readback)) {
    Proposal proposal = proposal_for(input, site_calls);
    Finding& finding = proposal.finding;
    finding.what = fmt::format("A value is read back here: {}. The host was held for {}.", describe_copies(site_calls),
                               format_duration(proposal.at_stake));
    if (!site_calls.repeats) {
      finding.why = "That is the time that the GPU needed to compute it.";
    } else {
      finding.why = "Each read waits for all the work queued before it, and leaves the GPU's queue empty. " +
                    describe_gpu_work(input.timeline, site_calls.sums.span);
      read_once(input, site_calls, proposal);
      finding.price = "The values stay on the GPU until they are read.";
      advise(input, site_calls, kReadOnce, finding);
    }
    proposals.push_back(std::move(proposal));
  }
}

}  // namespace

Rule sync_readback() {
  return {"sync-readback",
          "A small copy back, such as .item(), that stalls a loop",
          {Source::copies, Source::kernels, Source::api_calls},
          propose};
}

}  // namespace memtoll::rules
