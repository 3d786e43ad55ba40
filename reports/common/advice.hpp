// Chooses a fix's words: those of the example for the program's library, else general ones that hold no code.
#pragma once
#include <string>
#include <string_view>

#include "reports/common/site_calls.hpp"

namespace memtoll {

struct Advice {
  std::string_view example;  // The name of the examples in examples/advice that show this fix.
  std::string_view fix;      // For a library that has no such example.
  std::string_view trap;     // Likewise, and for an example that names no trap of its own.
};

// Sets the finding's fix and trap, for the library that makes the cause's calls.
void advise(const RuleInput& input, const SiteCalls& site_calls, const Advice& advice, Finding& finding);

// The fix alone, as a sentence to append to others: it starts with a space, unless it is empty.
std::string further_advice(const RuleInput& input, Framework framework, const Advice& advice);

// True of a capture from AMD's GPUs, where CUDA's calls and NVIDIA's tools do not exist.
bool is_rocm(const RuleInput& input);

}  // namespace memtoll
