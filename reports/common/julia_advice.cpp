#include "reports/common/julia_advice.hpp"

#include <fmt/core.h>

#include "analyzer/base/function_names.hpp"
#include "reports/common/pinning.hpp"

namespace memtoll {
namespace {

constexpr Advice kPinSource{.example = "pin_source"};
constexpr Advice kPinDestination{.example = "pin_destination"};
constexpr Advice kSendPinnedArray{.example = "send_pinned_array"};
constexpr Advice kFillPinnedArray{.example = "fill_pinned_array"};
constexpr Advice kPassPinnedArray{.fix =
                                      "Keep one pinned array for the result, and pass that very array here each time."};

// Where the program calls CUDA.pin, or null. CUDA.jl also allocates pinned memory for itself, but it registers none.
const Site* site_that_pins(const RuleInput& input) {
  for (const Group& group : input.timeline.groups) {
    if (group.traits.role == ApiRole::pin && contains(input.trace.name(group.api), "HostRegister"))
      return &input.timeline.location(group).site;
  }
  return nullptr;
}

}  // namespace

void fit_to_julia_program(const RuleInput& input, const Group& lead, const Advice& advice, Finding& finding) {
  const bool upload = advice.example == kPinUploads.example;
  if (!upload && advice.example != kPinDownloads.example) return;
  const bool calls_copyto = input.timeline.location(lead).site.via == "copyto!";
  // CUDA.jl passes the array's own pointer to the driver. So a pageable copy has an array that CUDA.pin never saw.
  if (const Site* pin = site_that_pins(input)) {
    const Advice& use_it = upload ? kSendPinnedArray : calls_copyto ? kPassPinnedArray : kFillPinnedArray;
    finding.fix =
        fmt::format("The program pins memory already{}, but not the array of this copy.{}",
                    pin->line != 0 ? ", at " + describe(*pin) : "", further_advice(input, Framework::julia, use_it));
  } else if (calls_copyto) {
    finding.fix =
        "The call can stay as it is." + further_advice(input, Framework::julia, upload ? kPinSource : kPinDestination);
  }
}

}  // namespace memtoll
