#include <fmt/core.h>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/text.hpp"
#include "reports/common/advice.hpp"
#include "reports/common/small.hpp"
#include "reports/common/wording.hpp"

namespace memtoll::rules {
namespace {

constexpr double kSlowestDeviceMemory = 200e9;

constexpr Advice kJoinCopies{
    .example = "join_copies",
    .fix = "Lay the pieces side by side in one buffer, and copy that in one call.",
    .trap = "Join only pieces of one data type: an array library converts mixed ones, which can change values.",
    .edits_the_call = true};

// Constructing the model on the GPU only trades each copy for a kernel, and was measured to be no faster.
constexpr Advice kNoFixForModel{
    .fix = "These are a model's tensors, which PyTorch sends one by one. memtoll knows no fix for that."};

void merge_bursts(const RuleInput& input, const SiteCalls& site_calls, const Rate& link, Proposal& proposal) {
  const Timeline& timeline = input.timeline;
  const Group& lead = *site_calls.lead;
  const Rate resident = resident_rate(input.trace, timeline, lead.device, lead.direction);
  const Estimate<Ns> dispatch = dispatch_time(framework_of(input, site_calls));
  for (const Bound bound : kBounds) {
    // A pageable copy is still staged. A pinned one may have to be gathered first, which costs about the same.
    const bool touched = lead.host_memory == MemoryKind::pageable || (lead.crosses_link() && bound == Bound::low);
    const Edit merged{.call = touched ? Cost::at_rate(resident[bound]) : Cost::nothing(),
                      .op = Cost::at_rate(lead.crosses_link() ? link[bound] : kSlowestDeviceMemory),
                      .waiting = Waiting::skip,
                      .merged = true,
                      .gap_saved = dispatch[bound]};
    TimelineEdits& edits = proposal.edits[bound];
    for (const GroupId id : site_calls.groups) {
      if (timeline.groups[id].in_burst) edits.by_group[id] = merged;
    }
    for (const GroupId id : site_calls.waits) {
      const Group& wait = timeline.groups[id];
      const Group& copy = timeline.groups[wait.owner];
      if (copy.in_burst && wait.sums.count * 2 > copy.sums.count) {
        edits.by_group[id] = {.waiting = Waiting::skip, .removed = true, .gap_saved = dispatch[bound]};
      }
    }
  }
}

void propose(const RuleInput& input, Proposals& proposals) {
  for (const SiteCalls& site_calls : small_copies_of_kind(input.timeline, SmallCopy::burst)) {
    Proposal proposal = proposal_for(input, site_calls);
    const Rate link = pinned_rate(input.trace, input.timeline, site_calls.lead->device, site_calls.lead->direction);
    merge_bursts(input, site_calls, link, proposal);
    Finding& finding = proposal.finding;
    const auto count = static_cast<Ns>(site_calls.sums.count);
    finding.what =
        fmt::format("{}, one straight after another. The calls took {}, or {} each.", describe_copies(site_calls),
                    format_duration(site_calls.blocked()), format_duration(site_calls.blocked() / count));
    finding.why =
        "Every copy has a fixed cost on the host and on the GPU. At this size, that cost is most of the time.";
    finding.price = fmt::format("If the pieces are not side by side already, a buffer of about {} to gather them in.",
                                format_bytes(site_calls.sums.bytes / std::max<std::uint64_t>(finding.steps, 1)));
    const bool sends_a_model = site_calls.lead->direction == Direction::htod && !site_calls.repeats &&
                               purpose_of(input, *site_calls.lead) == sites::CallPurpose::weights;
    if (sends_a_model) finding.price.clear();
    advise(input, site_calls, sends_a_model ? kNoFixForModel : kJoinCopies, finding);
    if (sends_a_model && finding.library_switch.empty()) finding.no_known_fix = true;
    if (site_calls.lead->crosses_link()) finding.basis = describe_pinned_rate(link);
    proposals.push_back(std::move(proposal));
  }
}

}  // namespace

Rule small_copies() {
  return {
      "small-copies", "Many small copies in a row that should be one", {Source::copies, Source::api_calls}, propose};
}

}  // namespace memtoll::rules
