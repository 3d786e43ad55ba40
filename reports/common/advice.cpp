#include "reports/common/advice.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzer/base/function_names.hpp"
#include "analyzer/model/sites/owner.hpp"
#include "memtoll/facts.hpp"
#include "reports/common/examples.hpp"
#include "reports/common/julia_advice.hpp"
#include "reports/common/switches.hpp"
#include "reports/common/wording.hpp"

namespace memtoll {
namespace {

std::string_view folder_of(Framework framework) {
  return framework == Framework::runtime ? "runtime" : framework == Framework::driver ? "driver" : word(framework);
}

// A program with directives does not call CUDA itself, so the driver's examples are of no use to it.
std::string_view folder_of(const RuleInput& input, const Group& group) {
  const sites::Directives directives = directives_of(input, group);
  if (directives == sites::Directives::none) return folder_of(input.timeline.location(group).framework);
  return directives == sites::Directives::openacc ? "openacc" : "openmp";
}

Advice in_terms_of(const RuleInput& input, std::string_view folder, Advice advice) {
  const Example* example = find_example(folder, advice.example);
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
  finding.library_switch = entry.name;
}

// A JAX program waits for an array on a lock, so a wait in CUDA is not one that it asked for.
bool is_xlas_own_wait(const RuleInput& input, const Group& group) {
  const auto asks = [](const Frame& frame) { return contains(frame.function, "block_until_ready"); };
  return input.timeline.location(group).framework == Framework::jax && is_wait(group.traits.role) &&
         std::ranges::none_of(input.trace.stack(group.stack), asks);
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
  } else if ((site.line == 0 || input.timeline.location(group).borrowed) &&
             std::ranges::any_of(input.trace.stack(group.stack), sites::in_backward) &&
             purpose_of(input, group) != sites::CallPurpose::shape) {  // A mask's fix also mends its backward pass.
    finding.fix =
        "The stall is the library's: PyTorch makes this call itself, to compute a gradient. Only another form of the "
        "forward operation of that name avoids it.";
  } else if (is_xlas_own_wait(input, group)) {
    finding.fix =
        "The stall is the library's: XLA makes this wait itself, while it runs a compiled function. "
        "memtoll knows no switch that turns it off.";
  } else {
    return false;
  }
  finding.no_known_fix = true;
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
  const std::string_view folder = folder_of(input, lead);
  const Advice chosen = in_terms_of(input, folder, advice);
  finding.fix = chosen.fix;
  finding.trap = chosen.trap;
  if (folder == word(Framework::julia)) fit_to_julia_program(input, lead, advice, finding);
  const std::string api(plain_api_name(input.trace.name(lead.api)));
  if (lead.is_copy() && contains(finding.fix, '`' + api + '`'))
    finding.fix += fmt::format(" The program calls {} already, so only the rest has to change.", api);
  const bool by_directives = directives_of(input, lead) != sites::Directives::none;
  if (!by_directives || !lead.crosses_link() || !site_calls.repeats || advice.example == kStayOnGpu.example) return;
  const std::string_view region = in_terms_of(input, folder, kStayOnGpu).fix;
  finding.fix = finding.fix.empty() ? std::string(region) : fmt::format("{} If it does: {}", region, finding.fix);
}

std::string further_advice(const RuleInput& input, Framework framework, const Advice& advice) {
  const std::string_view fix = in_terms_of(input, folder_of(framework), advice).fix;
  return fix.empty() ? "" : ' ' + std::string(fix);
}

bool is_rocm(const RuleInput& input) { return input.trace.facts.text(fact::platform) == "rocm"; }

}  // namespace memtoll
