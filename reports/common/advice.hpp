// Chooses the wording of a fix. It comes from the example for the program's library, or else is general text without
// code.
#pragma once
#include <string>
#include <string_view>

#include "reports/common/site_calls.hpp"

namespace memtoll {

struct Advice {
  std::string_view example;     // The name of this fix's examples in examples/advice.
  std::string_view fix;         // For a library that has no such example.
  std::string_view trap;        // For a library that has no such example, or whose example names no trap.
  bool edits_the_call = false;  // It rewrites the line that calls CUDA, which the user cannot do in a library.
};

// For data that goes up and down around each kernel.
inline constexpr Advice kStayOnGpu{
    .example = "stay_on_gpu",
    .fix = "Send the data once, before the loop, and fetch it once, after the loop.",
    .trap = "If the host reads or changes the data between two kernels, move that work to the GPU too.",
    .edits_the_call = true};

// Sets the finding's fix and trap, for the library that makes these calls. If that library has a switch for them, the
// switch is the fix, and a price that was set before is dropped.
void advise(const RuleInput& input, const SiteCalls& site_calls, const Advice& advice, Finding& finding);

// The fix alone, as a sentence to append to others: it starts with a space, unless it is empty.
std::string further_advice(const RuleInput& input, Framework framework, const Advice& advice);

// True of a capture from AMD's GPUs, where CUDA's calls and NVIDIA's tools do not exist.
bool is_rocm(const RuleInput& input);

}  // namespace memtoll
