#include "reports/common/advice.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzer/model/sites/owner.hpp"
#include "memtoll/facts.hpp"
#include "reports/common/examples.hpp"
#include "reports/common/switches.hpp"
#include "reports/common/wording.hpp"

namespace memtoll {
namespace {

std::string_view folder_of(Framework framework) {
  return framework == Framework::runtime ? "runtime" : framework == Framework::driver ? "driver" : word(framework);
}

Advice in_terms_of(const RuleInput& input, Framework framework, Advice advice) {
  const Example* example = find_example(folder_of(framework), advice.example);
  // PyTorch's calls are the same on ROCm. The other examples hold CUDA's own, or were tried only with CUDA.
  if (example == nullptr || (is_rocm(input) && example->library != "pytorch")) return advice;
  advice.fix = example->fix;
  if (!example->trap.empty()) advice.trap = example->trap;
  return advice;
}

void advise_switch(const Example& entry, Finding& finding) {
  finding.fix = fmt::format("{} This was checked against {}.", entry.fix, entry.checked);
  finding.trap = entry.trap;
  finding.price.clear();
  finding.details["switch"] = entry.name;
}

// Says so if a library, and not the user, wrote the call. Returns whether it did.
bool blame_library(const RuleInput& input, const Group& group, Finding& finding) {
  const Site& site = input.timeline.location(group).site;
  if (site.library) {
    finding.fix = fmt::format(
        "The stall is the library's: {} makes this call itself, and memtoll knows no switch that turns it off. Look at "
        "the library's line for an argument that avoids it. For a bug report, give the package's version, that line "
        "and the figures above.",
        site.library->package);
  } else if (site.line == 0 && std::ranges::any_of(input.trace.stack(group.stack), sites::in_backward)) {
    finding.fix =
        "The stall is the library's: PyTorch makes this call itself, to compute a gradient. Only another form of the "
        "forward operation of that name avoids it.";
  } else {
    return false;
  }
  finding.trap.clear();
  finding.price.clear();
  return true;
}

}  // namespace

void advise(const RuleInput& input, const SiteCalls& site_calls, const Advice& advice, Finding& finding) {
  const Group& lead = *site_calls.lead;
  // A rule that names no calls, but only a group as their place, is not about that group's copies.
  if (const Example* entry = site_calls.groups.empty() ? nullptr : switch_for(input, lead))
    return advise_switch(*entry, finding);
  if (advice.edits_the_call && blame_library(input, lead, finding)) return;
  const Advice chosen = in_terms_of(input, framework_of(input, site_calls), advice);
  finding.fix = chosen.fix;
  finding.trap = chosen.trap;
}

std::string further_advice(const RuleInput& input, Framework framework, const Advice& advice) {
  const std::string_view fix = in_terms_of(input, framework, advice).fix;
  return fix.empty() ? "" : ' ' + std::string(fix);
}

bool is_rocm(const RuleInput& input) { return input.trace.facts.text(fact::platform) == "rocm"; }

}  // namespace memtoll
