#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/model/timeline/link.hpp"
#include "memtoll/facts.hpp"
#include "reports/common/advice.hpp"
#include "reports/common/wording.hpp"

namespace memtoll::rules {
namespace {

constexpr std::uint64_t kFillsTheLink = 4 << 20;
constexpr double kFarBelow = 0.55;

struct Link {
  std::int64_t generation = 0;
  std::int64_t width = 0;
  std::int64_t full_width = 0;
  std::int64_t gpu_node = -1;
  std::string cpu_nodes;

  bool narrowed() const { return width < full_width; }
  bool may_be_remote() const { return gpu_node >= 0 && !cpu_nodes.empty() && cpu_nodes != std::to_string(gpu_node); }
};

Link pcie_link_of(const Trace& trace, const Facts& gpu) {
  const std::int64_t width = gpu.number(fact::pcie_width).value_or(0);
  return {.generation = gpu.number(fact::pcie_generation).value_or(0),
          .width = width,
          .full_width = std::max(width, gpu.number(fact::pcie_max_width).value_or(0)),
          .gpu_node = gpu.number(fact::numa_node).value_or(-1),
          .cpu_nodes = trace.facts.text(fact::cpu_numa_nodes)};
}

void explain(const RuleInput& input, const Link& link, Finding& finding) {
  finding.what += fmt::format(" The link is PCIe {} x{}", link.generation, link.width);
  finding.what +=
      link.gpu_node < 0 || link.cpu_nodes.empty()
          ? ". Its NUMA placement is not known."
          : fmt::format(", on NUMA node {}. The process may run on node {}.", link.gpu_node, link.cpu_nodes);
  if (link.narrowed()) {
    finding.why = fmt::format("The GPU has {} lanes, but its link uses only {}.", link.full_width, link.width);
    finding.fix = "Move the card to a slot with all its lanes, and check its riser and the BIOS's lane settings.";
  } else if (link.may_be_remote()) {
    finding.why =
        "The pinned memory may lie on another socket than the GPU, so that the data crosses the link between the "
        "sockets too.";
    finding.fix = fmt::format("Run the program under `numactl --cpunodebind={0} --membind={0}`.", link.gpu_node);
  } else {
    finding.why =
        "Something else limits the link: other GPUs behind the same PCIe switch, another process, or the IOMMU.";
    finding.fix =
        is_rocm(input)
            ? "Time the copies on the idle machine. If they are fast there, stagger the GPUs' copies; if not, check "
              "the PCIe topology and the IOMMU's mode."
            : "Run `memtoll doctor` on the idle machine. If it is fast there, stagger the GPUs' copies; if not, check "
              "`nvidia-smi topo -m` and the IOMMU's mode.";
  }
  finding.details["pcie_generation"] = link.generation;
  finding.details["pcie_width"] = link.width;
}

void propose(const RuleInput& input, Proposals& proposals) {
  for (const auto& [number, facts] : input.trace.devices) {
    if (link_kind(facts) != LinkKind::pcie) continue;  // It may list a PCIe port too, which its copies do not use.
    const Link link = pcie_link_of(input.trace, facts);
    const Rate should = nominal_pcie_rate(link.generation, link.full_width);
    // Judge the link by its fastest copies in each direction, because a slow link slows all of them.
    std::map<Direction, double> best;
    std::vector<GroupId> slow = groups_where(input.timeline, [&, device = number](const Group& group) {
      if (group.device != device || !shows_the_links_speed(group) || group.sums.mean_bytes() < kFillsTheLink)
        return false;
      const auto [rate, added] = best.try_emplace(group.direction);
      if (added) rate->second = pinned_rate(input.trace, input.timeline, device, group.direction).expected;
      return rate->second < kFarBelow * should.expected;
    });
    if (slow.empty()) continue;
    const SiteCalls site_calls = calls_of(input.timeline, std::move(slow));
    Proposal proposal = proposal_for(input, site_calls);
    proposal.at_stake = site_calls.sums.gpu;
    const double rate = bytes_a_second(site_calls.sums.bytes, site_calls.sums.gpu);
    for (const Bound bound : kBounds) {
      const Cost faster{.scale = rate / should[bound]};
      for (const GroupId id : site_calls.groups) {
        proposal.edits[bound].by_group[id] = {
            .call = input.timeline.groups[id].sums.blocking_calls > 0 ? faster : Cost{}, .op = faster};
      }
    }
    Finding& finding = proposal.finding;
    finding.other_sites.clear();
    finding.what = fmt::format("{} ({}) on GPU {} ran at {}, though their memory was pinned.",
                               counted(site_calls.sums.count, "large copy", "large copies"),
                               format_bytes(site_calls.sums.bytes), number, format_rate(rate));
    explain(input, link, finding);
    finding.basis = describe_pinned_rate(should);
    proposals.push_back(std::move(proposal));
  }
}

}  // namespace

Rule slow_link() {
  return {"slow-link",
          "Large pinned copies far below what the link can carry",
          {Source::copies},
          propose,
          {.needs_link = true}};
}

}  // namespace memtoll::rules
