#include "analyzer/pipeline/analyze/run_rules.hpp"

#include <algorithm>

namespace memtoll {

Proposals run_rules(const RuleInput& input) {
  Proposals proposals;
  for (const Rule& rule : all_rules()) {
    if (!std::ranges::all_of(rule.needs, [&](Source need) { return input.trace.source(need).recorded(); })) continue;
    const std::size_t before = proposals.size();
    rule.propose(input, proposals);
    for (std::size_t at = before; at < proposals.size(); ++at) proposals[at].finding.rule = rule.id;
  }
  return proposals;
}

}  // namespace memtoll
