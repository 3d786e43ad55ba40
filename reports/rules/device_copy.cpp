#include <fmt/core.h>

#include "analyzer/support/text.hpp"
#include "reports/parts/advice.hpp"
#include "reports/parts/small.hpp"
#include "reports/parts/wording.hpp"

namespace memtoll::rules {
namespace {

constexpr Advice kDropCopy{
    .example = "drop_copy",
    .fix = "If the source is only read, use it where it lies. If the copy only swaps two buffers, swap the pointers.",
    .trap = "The saving holds only if the copy can go. It cannot if either side is written while the other is in use."};

// Unlike an assignment, which may fill a buffer that something else reads.
bool makes_a_duplicate(const Subject& subject, const Group& group) {
  const std::string& via = subject.timeline.location(group).site.via;
  return via.ends_with("contiguous") || via.ends_with("clone");
}

// PyTorch copies a strided tensor with a kernel.
bool is_copy_kernel(const Subject& subject, const Group& group) {
  return makes_a_duplicate(subject, group) && subject.trace.name(group.kernel).find("direct_copy") != std::string::npos;
}

void propose(const Subject& subject, Proposals& proposals) {
  const auto copies = [&](const Group& group) {
    if (group.in_graph || subject.timeline.location(group).through_nccl) return false;
    return (group.direction == Direction::dtod && !group.small) || is_copy_kernel(subject, group);
  };
  for (const Cause& cause : causes_by_site(subject.timeline, copies)) {
    Proposal proposal = proposal_for(subject, cause);
    proposal.at_stake = cause.sums.gpu;
    Finding& finding = proposal.finding;
    finding.what =
        fmt::format("{} kept the GPU busy for {}.",
                    cause.lead->is_copy() ? describe_copies(cause) : counted(cause.sums.count, "copy kernel"),
                    format_duration(cause.sums.gpu));
    finding.why = fmt::format(
        "These are no peer copies, and need no second GPU: {} duplicates data in one GPU's own memory, and the kernels "
        "after it wait.",
        finding.site.via.empty() ? "this call" : finding.site.via);
    advise(subject, cause, kDropCopy, finding);
    finding.price = "None: it frees the memory of the duplicate.";
    const Estimate<Ns> dispatch = dispatch_time(framework_of(subject, cause));
    for (const Outlook outlook : kOutlooks)
      edit(proposal.change[outlook], cause.groups, {.removed = true, .gap_saved = dispatch[outlook]});
    if (!makes_a_duplicate(subject, *cause.lead)) proposal.change.low = {};
    proposals.push_back(std::move(proposal));
  }
}

}  // namespace

Rule device_copy() {
  return {"device-copy", "Copies within one GPU, such as clone() makes", {Source::copies}, propose};
}

}  // namespace memtoll::rules
