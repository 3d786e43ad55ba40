#include "analyzer/model/replay/pooling.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <span>
#include <tuple>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/text.hpp"

namespace memtoll {
namespace {

// A site is minor if less than this share of the run's CUDA activity is at stake there.
constexpr double kMinorShare = 0.025;
constexpr std::size_t kMostOnTheirOwn = 6;
constexpr std::size_t kMostOtherSites = 16;

void add_figures(Finding& lead, const Finding& other) {
  lead.other_sites.push_back(other.site);
  lead.other_sites.insert(lead.other_sites.end(), other.other_sites.begin(), other.other_sites.end());
  lead.other_sites.resize(std::min(lead.other_sites.size(), kMostOtherSites));
  accumulate(lead.blocked, other.blocked);
  accumulate(lead.waited, other.waited);
  if (other.rule == lead.rule) {
    lead.count += other.count;
    lead.bytes += other.bytes;
  } else if (std::ranges::count(lead.other_rules, other.rule) == 0) {
    lead.other_rules.push_back(other.rule);
  }
}

bool can_be_pooled(const Proposal& proposal) {
  const TimelineEdits& edits = proposal.edits.expected;
  return !proposal.always_report && !proposal.always_list && !edits.by_group.empty() && edits.cost < proposal.at_stake;
}

Proposal pooled(std::span<Proposal> members) {
  Proposal pool = std::move(members.front());
  Ns elsewhere = 0;
  for (Proposal& member : members.subspan(1)) {
    member.finding.site.pooled = member.at_stake;
    add_figures(pool.finding, member.finding);
    pool.finding.span = hull(pool.finding.span, member.finding.span);
    accumulate(elsewhere, member.at_stake);
    pool.cost_grows |= member.cost_grows;
    for (const Bound bound : kBounds) {
      pool.edits[bound].by_group.insert(member.edits[bound].by_group.begin(), member.edits[bound].by_group.end());
      accumulate(pool.edits[bound].cost, member.edits[bound].cost);
    }
  }
  if (members.size() == 1) return pool;
  pool.finding.site.pooled = pool.at_stake;
  accumulate(pool.at_stake, elsewhere);
  pool.finding.details["pooled_ns"] = pool.at_stake;
  pool.finding.what += fmt::format(" The same takes {} at {}, and the saving is that of fixing them all.",
                                   format_duration(elsewhere), counted(members.size() - 1, "more place"));
  if (!pool.finding.price.empty()) pool.finding.price.insert(0, "For this place alone: ");
  return pool;
}

}  // namespace

std::vector<Proposal> pool_minor_sites(std::vector<Proposal> proposals, Ns activity) {
  std::vector<Proposal> result;
  // Proposals arrive grouped by rule, and keep that order. Those of one rule, loop and fix can be pooled.
  for (auto first = proposals.begin(), last = first; first != proposals.end(); first = last) {
    last = std::find_if(first, proposals.end(),
                        [&](const Proposal& next) { return next.finding.rule != first->finding.rule; });
    std::stable_sort(first, last, [](const Proposal& a, const Proposal& b) { return a.at_stake > b.at_stake; });
    std::map<std::tuple<std::string, bool, std::optional<Phase>, std::uint64_t>, std::vector<Proposal>> by_fix;
    for (auto next = first; next != last; ++next) {
      const bool is_minor =
          share(next->at_stake, activity) < kMinorShare || static_cast<std::size_t>(next - first) >= kMostOnTheirOwn;
      const Finding& finding = next->finding;
      const bool one_switch = !finding.library_switch.empty();  // It mends all its places at once.
      auto& place = (is_minor || one_switch) && can_be_pooled(*next)
                        ? by_fix[{finding.fix, finding.suspected, finding.phase, finding.steps}]
                        : result;
      place.push_back(std::move(*next));
    }
    for (auto& [fix, members] : by_fix) result.push_back(pooled(members));
  }
  return result;
}

void add_partner(Finding& lead, const Finding& partner) {
  const std::size_t own_sites = lead.other_sites.size();
  add_figures(lead, partner);
  for (Site& site : std::span(lead.other_sites).subspan(own_sites)) site.pooled = 0;  // They are of another pool.
  const std::string place = describe_both_lines(partner.site);
  const std::string what = partner.what.substr(0, partner.what.find(". ") + 1);  // Its first sentence, if it has more.
  lead.what +=
      fmt::format(" It pays only together with {} at {}: {}", partner.rule, place, what.empty() ? partner.what : what);
  if (contains(lead.fix, partner.fix)) return;
  lead.fix += fmt::format(" At {}: {}", place, partner.fix);
  if (contains(lead.trap, partner.trap)) return;
  const auto labelled = [](const std::string& at, const std::string& trap) {
    return fmt::format("At {}: {}", at, trap);
  };
  if (!lead.trap.empty() && !lead.trap.starts_with("At "))
    lead.trap = labelled(describe_both_lines(lead.site), lead.trap);
  lead.trap += (lead.trap.empty() ? "" : " ") + labelled(place, partner.trap);
}

}  // namespace memtoll
