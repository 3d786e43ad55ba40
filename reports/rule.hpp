// What a rule is. docs/architecture.md shows how to add one.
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

// What `diff`, `check` and the merging of processes must know of a rule. They never name one.
struct RuleTraits {
  // Without these, the rule can miss a finding, and its silence proves nothing.
  bool needs_memory_kinds = false;
  bool needs_link = false;  // The type and speed of the GPU's link.
  bool needs_host_addresses = false;
  bool unified_memory = false;   // It needs the unified-memory counters, and its findings count faults.
  bool pageable_memory = false;  // Its findings and those of other such rules are one fault, more or less severe.
  bool both_directions = false;  // One finding covers uploads and downloads, and names whichever weighs more.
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
RuleTraits traits_of_rule(std::string_view id);  // All false for a rule of a later release.

// The text that `memtoll explain` prints. Empty for an unknown id.
std::string_view explanation_of(std::string_view id);

}  // namespace memtoll
