#include <fmt/core.h>

#include <map>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/text.hpp"
#include "memtoll/facts.hpp"
#include "reports/common/overlap.hpp"
#include "reports/common/wording.hpp"

namespace memtoll::rules {
namespace {

// Copies that run beside kernels for this share of what they could are overlapped already.
constexpr double kOverlapped = 0.25;

struct Kernels {
  Ns time = 0;
  bool same_stream = false;
};

Kernels kernels_around(const Timeline& timeline, const SiteCalls& site_calls) {
  Kernels kernels;
  for (const Group& group : timeline.groups) {
    if (!group.has_op || group.kind != OpKind::kernel || group.device != site_calls.lead->device) continue;
    const double inside = share(overlap(group.sums.span, site_calls.sums.span), length(group.sums.span));
    accumulate(kernels.time, to_ns(inside * group.sums.computing));
    kernels.same_stream = kernels.same_stream || (inside > 0 && group.stream == site_calls.lead->stream);
  }
  return kernels;
}

Ns time_both_ways(const Timeline& timeline, const SiteCalls& site_calls) {
  Ns uploads = 0;
  for (const GroupId id : site_calls.groups) {
    if (timeline.groups[id].direction == Direction::htod) accumulate(uploads, timeline.groups[id].sums.gpu);
  }
  return std::min(uploads, site_calls.sums.gpu - uploads);
}

void propose_for(const RuleInput& input, const SiteCalls& site_calls, Proposals& proposals) {
  const Kernels kernels = kernels_around(input.timeline, site_calls);
  const Ns hideable = std::min(kernels.time, site_calls.sums.gpu);
  if (!site_calls.in_loop || hideable == 0 || share(site_calls.sums.beside_kernels, hideable) >= kOverlapped) return;

  Proposal proposal = proposal_for(input, site_calls);
  proposal.at_stake = site_calls.sums.gpu;
  Finding& finding = proposal.finding;
  finding.what = fmt::format(
      "{} ({}), pinned and async, took {} on GPU {}. The kernels around them took {}, and ran beside them for {}.",
      counted(site_calls.sums.count, "copy", "copies"), format_bytes(site_calls.sums.bytes),
      format_duration(site_calls.sums.gpu), site_calls.lead->device, format_duration(kernels.time),
      format_duration(site_calls.sums.beside_kernels));
  finding.why = kernels.same_stream ? "Copies and kernels share one stream, and a stream does one thing at a time."
                                    : "They are on different streams, but the legacy default stream, an event or a "
                                      "wait on the host puts them in turn.";
  advise_overlap(input, site_calls, finding);
  const auto gpu = input.trace.devices.find(site_calls.lead->device);
  if (gpu != input.trace.devices.end() && gpu->second.number(fact::copy_engines) == 0) {
    finding.why += " This GPU has no copy engine, so overlap is not possible.";
  } else {
    finding.why += fmt::format(" Overlap is possible: up to {} of the copies can run beside those kernels",
                               format_duration(hideable));
    const Ns both_ways = time_both_ways(input.timeline, site_calls);
    finding.why += both_ways > 0 ? fmt::format(", and {} beside copies the other way.", format_duration(both_ways))
                                 : ", and the rest beside whatever else the GPU does.";
    propose_overlap(input, site_calls, proposal);
  }
  proposals.push_back(std::move(proposal));
}

// A pipeline needs its uploads and its downloads changed together, so a loop gets one proposal for each GPU.
void propose(const RuleInput& input, Proposals& proposals) {
  const Timeline& timeline = input.timeline;
  std::map<std::pair<std::int32_t, std::uint8_t>, std::vector<GroupId>> by_gpu_and_loop;
  const auto serial = [&](const Group& group) {
    return is_large_pinned_copy(timeline, group) && group.repeats &&
           (group.loop != kNoLoop || group.sums.count >= kLoop) && !is_blocking_copy(timeline, group);
  };
  for (const GroupId id : groups_where(timeline, serial))
    by_gpu_and_loop[{timeline.groups[id].device, timeline.groups[id].loop}].push_back(id);
  for (auto& [key, groups] : by_gpu_and_loop) propose_for(input, calls_of(timeline, std::move(groups)), proposals);
}

}  // namespace

Rule no_overlap() {
  return {"no-overlap",
          "Pinned, async copies that still take turns with the kernels",
          {Source::copies, Source::kernels, Source::api_calls},
          propose,
          {.needs_memory_kinds = true, .both_directions = true}};
}

}  // namespace memtoll::rules
