#include "reports/parts/advice.hpp"

#include "memtoll/facts.hpp"
#include "reports/parts/examples.hpp"
#include "reports/parts/wording.hpp"

namespace memtoll {
namespace {

std::string_view folder_of(Framework framework) {
  return framework == Framework::runtime ? "runtime" : framework == Framework::driver ? "driver" : word(framework);
}

Advice in_terms_of(const Subject& subject, Framework framework, Advice advice) {
  const Example* example = find_example(folder_of(framework), advice.example);
  // PyTorch's calls are the same on ROCm. The other examples hold CUDA's own, or were tried only with CUDA.
  if (example == nullptr || (is_rocm(subject) && example->library != "pytorch")) return advice;
  advice.fix = example->fix;
  if (!example->trap.empty()) advice.trap = example->trap;
  return advice;
}

}  // namespace

void advise(const Subject& subject, const Cause& cause, const Advice& advice, Finding& finding) {
  const Advice chosen = in_terms_of(subject, framework_of(subject, cause), advice);
  finding.fix = chosen.fix;
  finding.trap = chosen.trap;
}

std::string further_advice(const Subject& subject, Framework framework, const Advice& advice) {
  const std::string_view fix = in_terms_of(subject, framework, advice).fix;
  return fix.empty() ? "" : ' ' + std::string(fix);
}

bool is_rocm(const Subject& subject) { return subject.trace.facts.text(fact::platform) == "rocm"; }

}  // namespace memtoll
