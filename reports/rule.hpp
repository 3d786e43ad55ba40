// The interface of a rule, and the list of all rules. docs/internals/adding-a-rule.md shows how to add one.
#pragma once
#include <span>
#include <string_view>
#include <vector>

#include "analyzer/model/replay/proposal.hpp"
#include "analyzer/model/timeline/timeline.hpp"

namespace memtoll {

namespace um {
struct Activity;
}

// One process, ready for the rules.
struct RuleInput {
  const Trace& trace;
  const Timeline& timeline;
  const um::Activity& um;
};

using Proposals = std::vector<Proposal>;

// What `diff`, `check` and the merging of processes need to know about a rule, so that they never test for its id.
struct RuleTraits {
  // Data that the rule needs. Without it the rule can miss a finding, so the lack of one proves nothing.
  bool needs_memory_kinds = false;
  bool needs_link = false;  // The type and speed of the GPU's link.
  bool needs_host_addresses = false;
  bool unified_memory = false;   // It needs the unified-memory counters, and its findings count faults.
  bool pageable_memory = false;  // All rules with this trait report the same problem, at different levels of severity.
  bool both_directions = false;  // One finding covers uploads and downloads, and names the direction that takes longer.
  bool links_ranks = false;      // Under MPI, its fix shortens the wait of both ranks of an exchange.
};

struct Rule {
  std::string_view id;        // Also names its explanation, reports/rules/ID.md.
  std::string_view summary;   // One line.
  std::vector<Source> needs;  // Without one of these the rule does not run.
  void (*propose)(const RuleInput&, Proposals&);
  RuleTraits traits;
};

std::span<const Rule> all_rules();
RuleTraits traits_of_rule(std::string_view id);  // All false for an unknown id, such as one from a later release.

// The text that `memtoll explain` prints. Empty for an unknown id.
std::string_view explanation_of(std::string_view id);

}  // namespace memtoll
