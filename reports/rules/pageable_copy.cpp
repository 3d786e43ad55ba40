#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/text.hpp"
#include "reports/common/advice.hpp"
#include "reports/common/paging.hpp"
#include "reports/common/pinning.hpp"
#include "reports/common/small.hpp"
#include "reports/common/wording.hpp"

namespace memtoll::rules {
namespace {

constexpr Advice kSendAhead{
    .example = "send_ahead",
    .fix =
        "Start the upload of the next batch before you run the step on this one, so that it is staged meanwhile. If "
        "all the data fits on the GPU, send it once instead.",
    .trap = "The next batch must not depend on this step's result."};
// The time that it takes to hand one array to the library's thread.
constexpr double kStartUpload = 50 * kMicrosecond;
// The share of the staging that the loop still feels, because both then compete for the host's memory.
constexpr Estimate<double> kStillFelt{0.4, 0, 0};

std::string_view why_it_is_slow(LinkKind link) {
  if (link == LinkKind::coherent) {
    return "This GPU reaches all host memory over NVLink-C2C, so pageable copies can be nearly as fast as pinned ones. "
           "Pinning helps only where they are not.";
  }
  if (link == LinkKind::integrated) {
    return "This GPU shares the host's memory, so the copy crosses no link. It duplicates the data in one memory, and "
           "is slow where the driver must first get hold of the pages.";
  }
  return "The GPU cannot reach pageable memory, so the driver moves it through a pinned buffer of its own, on the "
         "calling thread.";
}

void explain(const RuleInput& input, const SiteCalls& site_calls, Finding& finding) {
  const Ns time = std::max(site_calls.blocked(), site_calls.sums.gpu);
  finding.what =
      fmt::format("{}, at {}. The host was blocked for {}.", describe_copies(site_calls),
                  format_rate(bytes_a_second(site_calls.sums.bytes, time)), format_duration(site_calls.blocked()));
  if (const NameId file = site_calls.sums.paging.file; comes_from_a_file(input, site_calls)) {
    // On other links, a thread of the driver may have read it from disk, unseen.
    const char* cached = link_of(input, site_calls) == LinkKind::pcie ? ", which was in the page cache" : "";
    finding.what += fmt::format(" The memory is a mapping of {}{}.", input.trace.name(file), cached);
    finding.details["file"] = input.trace.name(file);
  }
  finding.why = why_it_is_slow(link_of(input, site_calls));
  explain_mapped_file(input, site_calls, finding);
  if (site_calls.lead->traits.async && link_of(input, site_calls) == LinkKind::pcie) {
    finding.why += fmt::format(" That is why {} was not asynchronous here.", input.trace.name(site_calls.lead->api));
  }
  if (site_calls.sums.count < kLoop && !site_calls.in_loop)
    finding.why += " For so few copies, allocating pinned memory costs about as much as it saves.";
}

// Small copies gain nothing from a faster transfer. But pinned ones do not queue up in the driver.
void propose_for_queuing(const RuleInput& input, Proposals& proposals) {
  const Timeline& timeline = input.timeline;
  const std::vector<SiteCalls> culprits = small_copies_of_kind(timeline, SmallCopy::queuing);
  std::map<std::pair<std::optional<Phase>, std::uint8_t>, std::vector<GroupId>> by_loop;
  for (const SiteCalls& site_calls : culprits)
    std::ranges::copy(site_calls.groups, std::back_inserter(by_loop[{site_calls.lead->phase, site_calls.lead->loop}]));
  for (auto& [loop, groups] : by_loop) {
    SiteCalls site_calls = calls_of(timeline, std::move(groups));
    if (!site_calls.in_loop) continue;
    site_calls.lead = &timeline.groups[*std::ranges::max_element(
        site_calls.groups, {}, [&](GroupId id) { return timeline.groups[id].sums.queued; })];
    Proposal proposal = proposal_for(input, site_calls);
    Finding& finding = proposal.finding;
    finding.what = fmt::format("{}. They stood in line behind other threads' copies for {}.",
                               describe_copies(site_calls), format_duration(site_calls.sums.queued));
    finding.why =
        "The copies are not slow. The driver lets only some pageable copies go on at once, and each keeps its turn "
        "while "
        "it waits for its stream. So the threads take turns, although their streams could run side by side.";
    finding.former_rules = {"sync-readback", "needless-sync"};
    finding.details["queued_ns"] = site_calls.sums.queued;
    advise(input, site_calls, site_calls.lead->direction == Direction::htod ? kPinUploads : kPinDownloads, finding);
    finding.fix += " Give each thread a buffer of its own.";
    finding.price =
        fmt::format("{} of host memory stays locked for each thread.", format_bytes(site_calls.sums.largest));
    edit(proposal, site_calls.groups, {.pinned = true});
    proposals.push_back(std::move(proposal));
  }
}

// Pinning would not help here: the program would only do the library's staging itself.
void propose_for_staging(const RuleInput& input, Proposals& proposals) {
  const Timeline& timeline = input.timeline;
  const auto is_staged = [&](const Group& group) { return is_staged_upload(timeline, group); };
  for (const SiteCalls& site_calls : calls_by_site(timeline, is_staged)) {
    if (!site_calls.in_loop) continue;
    Proposal proposal = proposal_for(input, site_calls);
    Finding& finding = proposal.finding;
    finding.what = fmt::format(
        "{} ({}) went to GPU {} through the library's own pinned buffers. The host {} blocked for {} while they were "
        "filled.",
        counted(site_calls.sums.count, "array"), format_bytes(site_calls.sums.bytes), site_calls.lead->device,
        finding.suspected ? "may have been" : "was", format_duration(site_calls.blocked()));
    finding.why =
        "The arrays lie in pageable memory, so the library first copies each one on the host. The step needs them at "
        "once, and cannot start until that is done.";
    finding.details["staged_ns"] = site_calls.blocked();
    finding.former_rules = {"gpu-idle", "no-overlap"};
    finding.price = fmt::format("One more batch of about {} stays on the GPU.", format_bytes(site_calls.sums.largest));
    advise(input, site_calls, kSendAhead, finding);
    for (const Bound bound : kBounds) {
      edit(proposal.edits[bound], site_calls.groups,
           {.call = {.scale = kStillFelt[bound], .fixed = kStartUpload}, .own_stream = true});
    }
    // The staging goes on beside the loop, which cannot outrun it.
    proposal.ceiling = std::max<Ns>(0, timeline.timed_length(site_calls.sums.span) - site_calls.blocked());
    proposal.shares_ceiling = true;
    proposals.push_back(std::move(proposal));
  }
}

void propose(const RuleInput& input, Proposals& proposals) {
  propose_for_staging(input, proposals);
  propose_for_queuing(input, proposals);
  for (const SiteCalls& site_calls : large_pageable_copies(input.timeline)) {
    if (paging_time(input, site_calls).bottleneck != Bottleneck::staging) continue;
    Proposal proposal = proposal_for(input, site_calls);
    explain(input, site_calls, proposal.finding);
    propose_pinning(input, site_calls, pinning_for_resident_data(input, site_calls), proposal);
    proposals.push_back(std::move(proposal));
  }
}

}  // namespace

Rule pageable_copy() {
  return {"pageable-copy",
          "Large copies to or from memory that is not pinned",
          {Source::copies, Source::api_calls},
          propose,
          {.needs_memory_kinds = true, .pageable_memory = true}};
}

}  // namespace memtoll::rules
