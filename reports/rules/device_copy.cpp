#include <fmt/core.h>

#include "analyzer/base/text.hpp"
#include "reports/common/advice.hpp"
#include "reports/common/small.hpp"
#include "reports/common/wording.hpp"

namespace memtoll::rules {
namespace {

constexpr Advice kDropCopy{
    .example = "drop_copy",
    .fix = "If the source is only read, use it where it lies. If the copy only swaps two buffers, swap the pointers.",
    .trap = "The saving holds only if the copy can go. It cannot if either side is written while the other is in use.",
    .edits_the_call = true};

// True of clone() and contiguous(). An assignment differs, because it may fill a buffer that other code reads.
bool makes_a_duplicate(const RuleInput& input, const Group& group) {
  const std::string& via = input.timeline.location(group).site.via;
  return via.ends_with("contiguous") || via.ends_with("clone");
}

// PyTorch copies a strided tensor with a kernel.
bool is_copy_kernel(const RuleInput& input, const Group& group) {
  return makes_a_duplicate(input, group) && input.trace.name(group.kernel).find("direct_copy") != std::string::npos;
}

void propose(const RuleInput& input, Proposals& proposals) {
  const auto copies = [&](const Group& group) {
    if ((group.in_graph && !group.captured) || input.timeline.location(group).through_nccl) return false;
    return (group.direction == Direction::dtod && !group.small) || is_copy_kernel(input, group);
  };
  for (const SiteCalls& site_calls : calls_by_site(input.timeline, copies)) {
    Proposal proposal = proposal_for(input, site_calls);
    proposal.at_stake = site_calls.sums.gpu;
    Finding& finding = proposal.finding;
    const Estimate<Ns> dispatch = dispatch_time(framework_of(input, site_calls));
    finding.what =
        site_calls.lead->in_graph
            ? fmt::format("{} kept the GPU busy for {}.", describe_copies(site_calls),
                          format_duration(site_calls.sums.gpu))
            : fmt::format(
                  "{} kept the GPU busy for {}. The calls took {} on the host, and its code before them about {} more.",
                  site_calls.lead->is_copy() ? describe_copies(site_calls)
                                             : counted(site_calls.sums.count, "copy kernel"),
                  format_duration(site_calls.sums.gpu), format_duration(site_calls.sums.own),
                  format_duration(to_ns(static_cast<double>(site_calls.sums.count) * dispatch.expected)));
    finding.why = fmt::format(
        "These are no peer copies, which go between two GPUs: {} duplicates data in one GPU's own memory, and the "
        "kernels after it wait.",
        finding.site.via.empty() ? "this call" : finding.site.via);
    finding.price = "None: it frees the memory of the duplicate.";
    advise(input, site_calls, kDropCopy, finding);
    for (const Bound bound : kBounds)
      edit(proposal.edits[bound], site_calls.groups, {.removed = true, .gap_saved = dispatch[bound]});
    if (!makes_a_duplicate(input, *site_calls.lead)) proposal.edits.low = {};
    proposals.push_back(std::move(proposal));
  }
}

}  // namespace

Rule device_copy() {
  return {"device-copy", "Copies within one GPU, such as clone() makes", {Source::copies}, propose};
}

}  // namespace memtoll::rules
