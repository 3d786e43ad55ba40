#include "reports/common/advice.hpp"

#include "memtoll/facts.hpp"
#include "reports/common/examples.hpp"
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

}  // namespace

void advise(const RuleInput& input, const SiteCalls& site_calls, const Advice& advice, Finding& finding) {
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
