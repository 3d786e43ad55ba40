#include <fmt/core.h>

#include <array>
#include <map>

#include "analyzer/support/arithmetic.hpp"
#include "analyzer/support/text.hpp"
#include "reports/parts/advice.hpp"
#include "reports/parts/relay.hpp"
#include "reports/parts/wording.hpp"

namespace memtoll::rules {
namespace {

// One core writes memory no faster than this.
constexpr double kFastestRefill = 30e9;
// With a fault for every so many bytes, the memory is new, whatever its address.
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
  timeline.steps.for_each([&](const Step& step) {
    accumulate(host_time[step.thread], step.gap);
    const Group& group = timeline.groups[step.group];
    if (!group.crosses_link() || group.small || step.address == 0) return;
    const bool fresh = group.sums.paging.minor_faults * kFaultedPages > group.sums.bytes;
    const auto before = buffers.extract(step.address);
    if (group.direction == Direction::dtoh) return;
    if (before && before.mapped().bytes == step.bytes && before.mapped().thread == step.thread && !fresh) {
      const bool could_refill =
          host_time[step.thread] - before.mapped().host_time > time_at_rate(step.bytes, kFastestRefill);
      if (!could_refill) ++repeats[step.group].count;
    }
    if (!before) repeats[step.group].distinct_bytes += step.bytes;
    if (buffers.size() >= kMostBuffers) buffers.clear();
    buffers[step.address] = {step.bytes, host_time[step.thread], step.thread};
  });
  return repeats;
}

Proposal suspicion(const Subject& subject, const Cause& cause, double share_removed) {
  Proposal proposal = proposal_for(subject, cause);
  proposal.finding.suspected = true;
  proposal.finding.why =
      "Contents are not compared, so this is only suspected. If nothing changed them, the copies do no work.";
  const Cost rest{.scale = 1 - share_removed};
  for (const Outlook outlook : {Outlook::expected, Outlook::high}) {
    edit(proposal.change[outlook], cause.groups, {.call = rest, .op = rest, .waiting = Waiting::skip});
    edit(proposal.change[outlook], cause.waits, {.waiting = Waiting::skip});
  }
  return proposal;
}

void propose_for_resends(const Subject& subject, Proposals& proposals) {
  const Timeline& timeline = subject.timeline;
  const std::vector<Cause> uploads = causes_by_site(timeline, [&](const Group& group) {
    return group.direction == Direction::htod && !group.small && group.sums.count >= kLoop &&
           is_own_link_copy(timeline, group);
  });
  if (uploads.empty()) return;
  const std::vector<Repeats> repeats = count_repeats(timeline);
  for (const Cause& cause : uploads) {
    std::uint64_t repeated = 0;
    std::uint64_t kept = 0;
    for (const GroupId id : cause.groups) {
      repeated += repeats[id].count;
      kept += repeats[id].distinct_bytes;
    }
    if (repeated < kLoop || repeated * 2 < cause.sums.count) continue;
    Proposal proposal = suspicion(subject, cause, share(repeated, cause.sums.count));
    proposal.finding.what =
        fmt::format("{}. {} of them send an earlier one's buffer again, with no time between to refill it.",
                    describe_copies(cause), format_count(repeated));
    advise(subject, cause, kSendOnce, proposal.finding);
    proposal.finding.price =
        fmt::format("About {} stays on the GPU.", format_bytes(std::max(kept, cause.sums.largest)));
    proposals.push_back(std::move(proposal));
  }
}

void propose_for_round_trips(const Subject& subject, Proposals& proposals) {
  const Timeline& timeline = subject.timeline;
  for (const auto [down, up] : find_relays(timeline)) {
    const Group& back = timeline.groups[up];
    if (back.device != timeline.groups[down].device || back.sums.count < kLoop) continue;
    Proposal proposal = suspicion(subject, cause_of(timeline, {down, up}), 1);
    proposal.finding.what =
        fmt::format("{}: {} in all came from GPU {} to the host, and {} went back.",
                    counted(back.sums.count, "round trip"), format_bytes(back.sums.bytes), back.device,
                    subject.trace.format == Format::memtoll ? "the same buffer" : "just as much");
    proposal.finding.fix = "Leave the data on the GPU. If the host changes it in between, move that work to the GPU.";
    proposal.finding.price = fmt::format("{} stays on the GPU.", format_bytes(back.sums.largest));
    proposals.push_back(std::move(proposal));
  }
}

void propose(const Subject& subject, Proposals& proposals) {
  propose_for_resends(subject, proposals);
  propose_for_round_trips(subject, proposals);
}

}  // namespace

Rule repeated_copy() {
  return {"repeated-copy",
          "The same buffer sent again and again, and round trips",
          {Source::copies, Source::api_calls},
          propose};
}

}  // namespace memtoll::rules
