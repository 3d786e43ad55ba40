#include <fmt/core.h>

#include <map>

#include "analyzer/support/text.hpp"
#include "reports/parts/advice.hpp"
#include "reports/parts/relay.hpp"
#include "reports/parts/wording.hpp"

namespace memtoll::rules {
namespace {

// A direct copy crosses PCIe once where the staged one crosses twice. NVLink is several times faster again.
constexpr Estimate<double> kPeerOverHostLink{0.7, 1.0, 5.0};

constexpr Advice kCopyDirect{.example = "copy_direct",
                             .fix = "Enable peer access once, and copy straight from one GPU to the other.",
                             .trap = "Both GPUs need peer access. Without it, the driver goes through the host too."};

// Each of the two legs takes half the time of one direct copy.
Proposal proposal_to_go_direct(const Subject& subject, const Cause& cause) {
  Proposal proposal = proposal_for(subject, cause);
  proposal.at_stake = std::max(proposal.at_stake, cause.sums.gpu);
  const Rate link = pinned_rate(subject.trace, subject.timeline, cause.lead->device, Direction::dtoh);
  for (const Outlook outlook : kOutlooks) {
    const Cost leg = Cost::at_rate(2 * link[outlook] * kPeerOverHostLink[outlook], 2 * kMicrosecond);
    for (const GroupId id : cause.groups) {
      proposal.change[outlook].edits[id] = {.call = subject.timeline.groups[id].sums.holds > 0 ? leg : Cost{},
                                            .op = leg};
    }
  }
  proposal.finding.why =
      "The data crosses the host's link twice, and the second leg cannot start before the first has ended.";
  proposal.finding.basis =
      describe_pinned_rate(link) + " A direct copy is taken to be as fast; over a link between the GPUs it is faster.";
  return proposal;
}

void propose_for_relays(const Subject& subject, Proposals& proposals) {
  const Timeline& timeline = subject.timeline;
  for (const auto [down, up] : find_relays(timeline)) {
    const Group& from = timeline.groups[down];
    const Group& to = timeline.groups[up];
    if (from.device == to.device) continue;
    const Cause cause = cause_of(timeline, {down, up});
    Proposal proposal = proposal_to_go_direct(subject, cause);
    Finding& finding = proposal.finding;
    finding.what = fmt::format("{} ({}) went from GPU {} to the host, and from there to GPU {}.",
                               counted(to.sums.count, "buffer"), format_bytes(to.sums.bytes), from.device, to.device);
    advise(subject, cause, kCopyDirect, finding);
    if (!is_rocm(subject)) finding.trap += " `nvidia-smi topo -p2p r` shows whether they have it.";
    proposals.push_back(std::move(proposal));
  }
}

void propose_for_mpi(const Subject& subject, Proposals& proposals) {
  const Timeline& timeline = subject.timeline;
  std::map<std::uint32_t, std::vector<GroupId>> by_site;
  const auto staged = [&](const Group& group) { return group.crosses_link() && timeline.location(group).through_mpi; };
  for (const GroupId id : groups_where(timeline, staged)) by_site[timeline.groups[id].location].push_back(id);
  for (auto& [site, groups] : by_site) {
    const Cause cause = cause_of(timeline, std::move(groups));
    Proposal proposal = proposal_to_go_direct(subject, cause);
    proposal.always_name = true;  // MPI says nothing of it, and it can cost far more on a larger job.
    Finding& finding = proposal.finding;
    finding.what = fmt::format("MPI made {} ({}) between the GPU and the host, for the {} call here.",
                               counted(cause.sums.count, "copy", "copies"), format_bytes(cause.sums.bytes),
                               finding.site.via.empty() ? "MPI" : finding.site.via);
    finding.why +=
        " On one node, MPI most likely gave up direct copies between processes because each rank sees only its own "
        "GPU, or because the buffers are managed.";
    finding.fix = fmt::format(
        "Let every rank see all the node's GPUs, and select its own in the program, not with {} or a GPU binding. Keep "
        "the buffers in ordinary device memory.",
        is_rocm(subject) ? "an environment variable" : "`CUDA_VISIBLE_DEVICES`");
    finding.trap = "Between nodes, the network and the MPI build must support RDMA from GPU memory.";
    proposals.push_back(std::move(proposal));
  }
}

void propose(const Subject& subject, Proposals& proposals) {
  propose_for_relays(subject, proposals);
  propose_for_mpi(subject, proposals);
}

}  // namespace

Rule staged_peer_copy() {
  return {"staged-peer-copy", "Data that goes from GPU to GPU through the host", {Source::copies}, propose};
}

}  // namespace memtoll::rules
