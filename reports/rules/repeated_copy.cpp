#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <map>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/text.hpp"
#include "reports/common/advice.hpp"
#include "reports/common/relay.hpp"
#include "reports/common/shuttle.hpp"
#include "reports/common/small.hpp"
#include "reports/common/wording.hpp"

namespace memtoll::rules {
namespace {

// One core writes memory no faster than this.
constexpr double kFastestRefill = 30e9;
// If there is a page fault for every this many bytes, the buffer is newly allocated even if its address is the same.
constexpr std::uint64_t kFaultedPages = 64 << 10;
constexpr std::size_t kMostBuffers = 4096;

constexpr Advice kSendOnce{.example = "send_once",
                           .fix = "If the data has not changed, send it once, before the loop, and keep it on the GPU.",
                           .trap = "If a kernel writes to the copy on the GPU, each upload resets it, and is needed."};

struct Repeats {
  std::uint64_t count = 0;  // Uploads of a buffer that was sent before, and that the thread has had no time to refill.
  std::uint64_t distinct_bytes = 0;
};

std::vector<Repeats> count_repeats(const Timeline& timeline) {
  std::vector<Repeats> repeats(timeline.groups.size());
  std::array<Ns, kMaxThreads> host_time{};
  struct Sent {
    std::uint64_t bytes;
    Ns host_time;
    std::uint32_t thread;
  };
  std::map<std::uint64_t, Sent> buffers;
  timeline.nodes.for_each([&](const TimelineNode& node) {
    accumulate(host_time[node.thread], node.gap);
    const Group& group = timeline.groups[node.group];
    if (!group.crosses_link() || group.small || node.address == 0) return;
    const bool fresh = group.sums.paging.minor_faults * kFaultedPages > group.sums.bytes;
    const auto before = buffers.extract(node.address);
    if (group.direction == Direction::dtoh) return;
    if (before && before.mapped().bytes == node.bytes && before.mapped().thread == node.thread && !fresh) {
      const bool could_refill =
          host_time[node.thread] - before.mapped().host_time > time_at_rate(node.bytes, kFastestRefill);
      if (!could_refill) ++repeats[node.group].count;
    }
    if (!before) repeats[node.group].distinct_bytes += node.bytes;
    if (buffers.size() >= kMostBuffers) buffers.clear();
    buffers[node.address] = {node.bytes, host_time[node.thread], node.thread};
  });
  return repeats;
}

Proposal suspicion(const RuleInput& input, const SiteCalls& site_calls, double share_removed) {
  Proposal proposal = proposal_for(input, site_calls);
  proposal.finding.suspected = true;
  proposal.finding.why =
      "Contents are not compared, so this is only suspected. If nothing changed them, the copies do no work.";
  const Cost rest{.scale = 1 - share_removed};
  for (const Bound bound : {Bound::expected, Bound::high}) {
    edit(proposal.edits[bound], site_calls.groups, {.call = rest, .op = rest, .waiting = Waiting::skip});
    edit(proposal.edits[bound], site_calls.waits, {.waiting = Waiting::skip});
  }
  return proposal;
}

void propose_for_resends(const RuleInput& input, Proposals& proposals) {
  const Timeline& timeline = input.timeline;
  const std::vector<SiteCalls> uploads = calls_by_site(timeline, [&](const Group& group) {
    return group.direction == Direction::htod && !group.small && group.sums.count >= kLoop &&
           is_own_link_copy(timeline, group);
  });
  if (uploads.empty()) return;
  const std::vector<Repeats> repeats = count_repeats(timeline);
  for (const SiteCalls& site_calls : uploads) {
    std::uint64_t repeated = 0;
    std::uint64_t kept = 0;
    for (const GroupId id : site_calls.groups) {
      repeated += repeats[id].count;
      kept += repeats[id].distinct_bytes;
    }
    if (!site_calls.repeats || repeated < kLoop || repeated * 2 < site_calls.sums.count) continue;
    Proposal proposal = suspicion(input, site_calls, share(repeated, site_calls.sums.count));
    proposal.finding.what =
        fmt::format("{}. {} of them send an earlier one's buffer again, with no time between to refill it.",
                    describe_copies(site_calls), format_count(repeated));
    advise(input, site_calls, kSendOnce, proposal.finding);
    proposal.finding.price =
        fmt::format("About {} stays on the GPU.", format_bytes(std::max(kept, site_calls.sums.largest)));
    proposals.push_back(std::move(proposal));
  }
}

void propose_for_round_trips(const RuleInput& input, Proposals& proposals) {
  const Timeline& timeline = input.timeline;
  for (const auto [down, up] : find_relays(timeline)) {
    const Group& back = timeline.groups[up];
    if (back.device != timeline.groups[down].device || back.sums.count < kLoop) continue;
    Proposal proposal = suspicion(input, calls_of(timeline, {down, up}), 1);
    proposal.finding.what =
        fmt::format("{}: {} in all came from GPU {} to the host, and {} went back.",
                    counted(back.sums.count, "round trip"), format_bytes(back.sums.bytes), back.device,
                    input.trace.has_host_addresses() ? "the same buffer" : "just as much");
    proposal.finding.fix = "Leave the data on the GPU. If the host changes it in between, move that work to the GPU.";
    proposal.finding.price = fmt::format("{} stays on the GPU.", format_bytes(back.sums.largest));
    proposals.push_back(std::move(proposal));
  }
}

void propose_for_shuttles(const RuleInput& input, Proposals& proposals) {
  for (const Shuttle& shuttle : find_shuttles(input)) {
    const SiteCalls& copies = shuttle.copies;
    Proposal proposal = proposal_for(input, copies);
    proposal.finding.former_rules = {"sync-readback", "needless-sync", "pageable-copy", "demand-paged-copy"};
    const Estimate<Ns> dispatch = dispatch_time(framework_of(input, copies));
    for (const Bound bound : kBounds) {
      TimelineEdits& edits = proposal.edits[bound];
      edit(edits, copies.groups, {.waiting = Waiting::skip, .removed = true, .gap_saved = dispatch[bound]});
      edit(edits, copies.waits, {.waiting = Waiting::skip, .removed = true});
      edit(edits, shuttle.allocations, {.waiting = Waiting::skip, .removed = true});
    }
    Finding& finding = proposal.finding;
    finding.details.erase("direction");
    finding.what = fmt::format("Data goes up and down around each kernel: {} ({} in all). The host was held for {}.",
                               counted(copies.sums.count, "copy", "copies"), format_bytes(copies.sums.bytes),
                               format_duration(proposal.at_stake));
    finding.why = framework_of(input, copies) == Framework::numba
                      ? "Numba sends each NumPy argument before the launch, and waits to copy it back afterwards."
                      : "A compute construct copies the arrays that no data region holds on the GPU.";
    finding.why += " Pinning would only speed up copies that need not happen.";
    finding.price = fmt::format("Up to {} stays on the GPU.", format_bytes(shuttle.bytes_in_a_step));
    advise(input, copies, kStayOnGpu, finding);
    proposals.push_back(std::move(proposal));
  }
}

void propose(const RuleInput& input, Proposals& proposals) {
  Proposals known;
  Proposals guesses;
  propose_for_shuttles(input, known);
  propose_for_resends(input, guesses);
  propose_for_round_trips(input, guesses);
  std::erase_if(guesses, [&](const Proposal& guess) {
    const GroupId group = guess.edits.high.by_group.begin()->first;
    return std::ranges::any_of(known, [&](const Proposal& each) { return each.edits.high.by_group.contains(group); });
  });
  std::ranges::move(known, std::back_inserter(proposals));
  std::ranges::move(guesses, std::back_inserter(proposals));
}

}  // namespace

Rule repeated_copy() {
  return {"repeated-copy",
          "The same buffer sent again and again, and round trips",
          {Source::copies, Source::api_calls},
          propose,
          {.needs_host_addresses = true}};
}

}  // namespace memtoll::rules
