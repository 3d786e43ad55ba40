#include <fmt/core.h>

#include "analyzer/support/arithmetic.hpp"
#include "analyzer/support/text.hpp"
#include "reports/parts/advice.hpp"
#include "reports/parts/small.hpp"
#include "reports/parts/wording.hpp"

namespace memtoll::rules {
namespace {

constexpr double kSlowestDeviceMemory = 200e9;

constexpr Advice kJoinCopies{
    .example = "join_copies",
    .fix = "Lay the pieces side by side in one buffer, and copy that in one call.",
    .trap = "Join only pieces of one data type: an array library converts mixed ones, which can change values."};

void merge_bursts(const Subject& subject, const Cause& cause, const Rate& link, Proposal& proposal) {
  const Timeline& timeline = subject.timeline;
  const Group& lead = *cause.lead;
  const Rate resident = resident_rate(subject.trace, timeline, lead.device, lead.direction);
  const Estimate<Ns> dispatch = dispatch_time(framework_of(subject, cause));
  for (const Outlook outlook : kOutlooks) {
    // A pageable copy is still staged. A pinned one may have to be gathered first, which costs about the same.
    const bool touched = lead.host_memory == MemoryKind::pageable || (lead.crosses_link() && outlook == Outlook::low);
    const Edit merged{.call = touched ? Cost::at_rate(resident[outlook]) : Cost::nothing(),
                      .op = Cost::at_rate(lead.crosses_link() ? link[outlook] : kSlowestDeviceMemory),
                      .waiting = Waiting::skip,
                      .merged = true,
                      .gap_saved = dispatch[outlook]};
    Change& change = proposal.change[outlook];
    for (const GroupId id : cause.groups) {
      if (timeline.groups[id].in_burst) change.edits[id] = merged;
    }
    for (const GroupId id : cause.waits) {
      const Group& wait = timeline.groups[id];
      const Group& copy = timeline.groups[wait.owner];
      if (copy.in_burst && wait.sums.count * 2 > copy.sums.count) {
        change.edits[id] = {.waiting = Waiting::skip, .removed = true, .gap_saved = dispatch[outlook]};
      }
    }
  }
}

void propose(const Subject& subject, Proposals& proposals) {
  for (const Cause& cause : small_copies_of_kind(subject.timeline, SmallCopy::burst)) {
    Proposal proposal = proposal_for(subject, cause);
    const Rate link = pinned_rate(subject.trace, subject.timeline, cause.lead->device, cause.lead->direction);
    merge_bursts(subject, cause, link, proposal);
    Finding& finding = proposal.finding;
    const auto count = static_cast<Ns>(cause.sums.count);
    finding.what = fmt::format("{}, one straight after another. The calls took {}, or {} each.", describe_copies(cause),
                               format_duration(cause.blocked()), format_duration(cause.blocked() / count));
    finding.why =
        "Every copy has a fixed cost on the host and on the GPU. At this size, that cost is most of the time.";
    advise(subject, cause, kJoinCopies, finding);
    finding.price = fmt::format("If the pieces are not side by side already, a buffer of about {} to gather them in.",
                                format_bytes(cause.sums.bytes / std::max<std::uint64_t>(finding.steps, 1)));
    if (cause.lead->crosses_link()) finding.basis = describe_pinned_rate(link);
    proposals.push_back(std::move(proposal));
  }
}

}  // namespace

Rule small_copies() {
  return {
      "small-copies", "Many small copies in a row that should be one", {Source::copies, Source::api_calls}, propose};
}

}  // namespace memtoll::rules
