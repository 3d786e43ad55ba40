#include <fmt/core.h>

#include <map>

#include "analyzer/base/text.hpp"
#include "reports/common/advice.hpp"
#include "reports/common/relay.hpp"
#include "reports/common/wording.hpp"

namespace memtoll::rules {
namespace {

// A direct copy crosses PCIe once where the staged one crosses twice. NVLink is several times faster again.
constexpr Estimate<double> kPeerOverHostLink{0.7, 1.0, 5.0};

constexpr Advice kCopyDirect{.example = "copy_direct",
                             .fix = "Enable peer access once, and copy straight from one GPU to the other.",
                             .trap = "Both GPUs need peer access. Without it, the driver goes through the host too."};

// Each of the two legs takes half the time of one direct copy.
Proposal proposal_to_go_direct(const RuleInput& input, const SiteCalls& site_calls) {
  Proposal proposal = proposal_for(input, site_calls);
  proposal.at_stake = std::max(proposal.at_stake, site_calls.sums.gpu);
  const Rate link = pinned_rate(input.trace, input.timeline, site_calls.lead->device, Direction::dtoh);
  for (const Bound bound : kBounds) {
    const Cost leg = Cost::at_rate(2 * link[bound] * kPeerOverHostLink[bound], 2 * kMicrosecond);
    for (const GroupId id : site_calls.groups) {
      proposal.edits[bound].by_group[id] = {.call = input.timeline.groups[id].sums.blocking_calls > 0 ? leg : Cost{},
                                            .op = leg};
    }
  }
  proposal.finding.why =
      "The data crosses the host's link twice, and the second leg cannot start before the first has ended.";
  proposal.finding.basis =
      describe_pinned_rate(link) + " A direct copy is taken to be as fast; over a link between the GPUs it is faster.";
  return proposal;
}

void propose_for_relays(const RuleInput& input, Proposals& proposals) {
  const Timeline& timeline = input.timeline;
  for (const auto [down, up] : find_relays(timeline)) {
    const Group& from = timeline.groups[down];
    const Group& to = timeline.groups[up];
    if (from.device == to.device) continue;
    const SiteCalls site_calls = calls_of(timeline, {down, up});
    Proposal proposal = proposal_to_go_direct(input, site_calls);
    Finding& finding = proposal.finding;
    finding.what = fmt::format("{} ({}) went from GPU {} to the host, and from there to GPU {}.",
                               counted(to.sums.count, "buffer"), format_bytes(to.sums.bytes), from.device, to.device);
    advise(input, site_calls, kCopyDirect, finding);
    if (!is_rocm(input)) finding.trap += " `nvidia-smi topo -p2p r` shows whether they have it.";
    proposals.push_back(std::move(proposal));
  }
}

void propose_for_mpi(const RuleInput& input, Proposals& proposals) {
  const Timeline& timeline = input.timeline;
  std::map<std::uint32_t, std::vector<GroupId>> by_site;
  const auto staged = [&](const Group& group) { return group.crosses_link() && timeline.location(group).through_mpi; };
  for (const GroupId id : groups_where(timeline, staged)) by_site[timeline.groups[id].location].push_back(id);
  for (auto& [site, groups] : by_site) {
    const SiteCalls site_calls = calls_of(timeline, std::move(groups));
    Proposal proposal = proposal_to_go_direct(input, site_calls);
    proposal.always_list = true;  // MPI gives no warning of this, and it can cost far more in a larger job.
    Finding& finding = proposal.finding;
    finding.what = fmt::format("MPI made {} ({}) between the GPU and the host, for the {} call here.",
                               counted(site_calls.sums.count, "copy", "copies"), format_bytes(site_calls.sums.bytes),
                               finding.site.via.empty() ? "MPI" : finding.site.via);
    finding.why +=
        " On one node, MPI most likely gave up direct copies between processes because each rank sees only its own "
        "GPU, or because the buffers are managed.";
    finding.fix = fmt::format(
        "Let every rank see all the node's GPUs, and select its own in the program, not with {} or a GPU binding. Keep "
        "the buffers in ordinary device memory.",
        is_rocm(input) ? "an environment variable" : "`CUDA_VISIBLE_DEVICES`");
    finding.trap = "Between nodes, the network and the MPI build must support RDMA from GPU memory.";
    proposals.push_back(std::move(proposal));
  }
}

void propose(const RuleInput& input, Proposals& proposals) {
  propose_for_relays(input, proposals);
  propose_for_mpi(input, proposals);
}

}  // namespace

Rule staged_peer_copy() {
  return {"staged-peer-copy",
          "Data that goes from GPU to GPU through the host",
          {Source::copies},
          propose,
          {.both_directions = true, .links_ranks = true}};
}

}  // namespace memtoll::rules
