#include "reports/common/julia_advice.hpp"

#include <fmt/core.h>

#include "analyzer/base/function_names.hpp"
#include "reports/common/pinning.hpp"

namespace memtoll {
namespace {

// Where the program calls CUDA.pin, or null. CUDA.jl also allocates pinned memory for itself, but it registers none.
const Site* site_that_pins(const RuleInput& input) {
  for (const Group& group : input.timeline.groups) {
    if (group.traits.role == ApiRole::pin && contains(input.trace.name(group.api), "HostRegister"))
      return &input.timeline.location(group).site;
  }
  return nullptr;
}

// CUDA.jl passes the array's own pointer to the driver. So a pageable copy has an array that CUDA.pin never saw.
std::string copy_the_pinned_array(const Site& pin, bool upload, bool calls_copyto) {
  const std::string lead = fmt::format("The program pins memory already{}, but not the array of this copy. ",
                                       pin.line != 0 ? ", at " + describe(pin) : "");
  if (upload) {
    return lead + fmt::format(
                      "A slice such as `host[:, i]`, a new value for `host` and a change of element type each make a "
                      "new array, which is not pinned. Keep one pinned `Array` with the GPU array's size and type, "
                      "fill it with `host .= batch`, and {}. That copy does not wait: call `synchronize()` before you "
                      "refill the array, and before you let go of it.",
                      calls_copyto ? "pass that very array here" : "send it with `copyto!(array, host)`");
  }
  return lead + (calls_copyto ? "Keep one pinned `Array` for the result, and pass that very array here each time."
                              : "`Array(array)` and the like make a new array each time, which is not pinned. Keep one "
                                "pinned `Array` for the result, and fill it with `copyto!(host, array)`.");
}

}  // namespace

void fit_to_julia_program(const RuleInput& input, const Group& lead, const Advice& advice, Finding& finding) {
  const bool upload = advice.example == kPinUploads.example;
  if (!upload && advice.example != kPinDownloads.example) return;
  const bool calls_copyto = input.timeline.location(lead).site.via == "copyto!";
  if (const Site* pin = site_that_pins(input)) {
    finding.fix = copy_the_pinned_array(*pin, upload, calls_copyto);
  } else if (calls_copyto) {
    finding.fix =
        fmt::format("Keep the {} of this copy in one `Array`, and call `CUDA.pin` on it once, before the loop.{}",
                    upload ? "source" : "destination",
                    upload ? " Fill it in place, with `.=`. The copy then does not wait: call `synchronize()` "
                             "before you refill the array, and before you let go of it."
                           : "");
  }
}

}  // namespace memtoll
