#include <fmt/core.h>

#include "analyzer/base/text.hpp"
#include "reports/common/advice.hpp"
#include "reports/common/churn.hpp"

namespace memtoll::rules {
namespace {

constexpr Advice kPinOnce{.example = "pin_once",
                          .fix = "Pin the buffer once, before the loop, and release it after.",
                          .trap = "Wait for a copy to end before you refill its buffer."};

void propose(const RuleInput& input, Proposals& proposals) {
  for (Churn& churn : find_churn(input, ApiRole::pin, ApiRole::unpin)) {
    churn.site_calls.lead = churn.top_acquire;
    Proposal proposal = proposal_to_keep(input, churn);
    Finding& finding = proposal.finding;
    const std::uint64_t size = churn.acquired.largest;
    finding.what = fmt::format("Memory is pinned {}{}. That{} took {}.", counted(churn.acquired.count, "time"),
                               size > 0 ? fmt::format(", {} in all", format_bytes(churn.acquired.bytes)) : "",
                               churn.top_release != nullptr ? ", and unpinning it," : "",
                               format_duration(churn.site_calls.blocked()));
    finding.why =
        "Pinning locks and maps every page, and other threads' GPU calls can stall behind it. It costs more than one "
        "copy gains from it.";
    advise(input, churn.site_calls, kPinOnce, finding);
    finding.fix += " Data that is small, or sent only once, is best copied without pinning.";
    if (size > 0) finding.price = fmt::format("{} stays locked for each buffer that you keep.", format_bytes(size));
    // Small blocks that a cache never gives back are still churn. Large ones may each hold data that is needed.
    if (churn.top_release == nullptr && churn.acquired.mean_bytes() > kSmallCopy) {
      finding.suspected = true;
      finding.what += " None of it is released, so pinned memory keeps growing.";
      finding.trap = "This holds only if the buffers need not all be kept. " + finding.trap;
    }
    proposals.push_back(std::move(proposal));
  }
}

}  // namespace

Rule pin_churn() { return {"pin-churn", "Memory pinned anew for each use", {Source::api_calls}, propose}; }

}  // namespace memtoll::rules
