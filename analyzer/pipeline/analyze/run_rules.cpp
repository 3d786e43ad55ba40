#include "analyzer/pipeline/analyze/run_rules.hpp"

#include <algorithm>

namespace memtoll {
namespace {

void note_graph(const Timeline& timeline, Proposal& proposal) {
  const auto is_captured = [&](const auto& edit) { return timeline.groups[edit.first].captured; };
  if (std::ranges::none_of(proposal.edits.high.by_group, is_captured)) return;
  proposal.finding.what += " This line ran while a CUDA graph was captured, and each launch of the graph repeats it.";
  proposal.finding.details["in_graph"] = std::int64_t{1};
}

}  // namespace

Proposals run_rules(const RuleInput& input) {
  Proposals proposals;
  for (const Rule& rule : all_rules()) {
    if (!std::ranges::all_of(rule.needs, [&](Source need) { return input.trace.source(need).recorded(); })) continue;
    const std::size_t before = proposals.size();
    rule.propose(input, proposals);
    for (std::size_t at = before; at < proposals.size(); ++at) {
      proposals[at].finding.rule = rule.id;
      note_graph(input.timeline, proposals[at]);
    }
  }
  return proposals;
}

}  // namespace memtoll
