#include <fmt/core.h>

#include "analyzer/base/text.hpp"
#include "reports/common/advice.hpp"
#include "reports/common/churn.hpp"

namespace memtoll::rules {
namespace {

constexpr Advice kKeepMemory{.example = "keep_memory",
                             .fix =
                                 "Allocate before the loop and reuse the memory. Where sizes vary, take it from a "
                                 "memory pool, and leave your library's own pool switched on.",
                             .trap = "Code that relied on the free's hidden wait needs a wait of its own."};

void propose(const RuleInput& input, Proposals& proposals) {
  for (Churn& churn : find_churn(input, ApiRole::allocate, ApiRole::free)) {
    if (churn.top_release == nullptr) continue;
    // Under a caching allocator, the lines that empty the cache cause the allocations, wherever those come from.
    const bool cached = caches_memory(input.timeline, *churn.top_release);
    churn.site_calls.lead = cached ? churn.top_release : churn.top_acquire;
    Proposal proposal = proposal_to_keep(input, churn);
    Finding& finding = proposal.finding;
    if (cached) finding.other_sites = proposal_for(input, calls_of(input.timeline, churn.releases)).finding.other_sites;
    finding.what = fmt::format(
        "GPU memory is allocated {} and freed {} in a loop. The calls took {}, and the frees waited {} more for the "
        "GPU.",
        counted(churn.acquired.count, "time"), counted(churn.released.count, "time"),
        format_duration(churn.site_calls.blocked()), format_duration(churn.site_calls.waited()));
    finding.why = "Each call goes to the driver to map or unmap memory, and each free first waits for the whole GPU.";
    advise(input, churn.site_calls, kKeepMemory, finding);
    finding.price = churn.acquired.bytes == 0
                        ? "The memory stays reserved between steps."
                        : fmt::format("About {} stays reserved between steps, which can raise the peak.",
                                      format_bytes(churn.acquired.bytes / std::max<std::uint64_t>(finding.steps, 1)));
    proposals.push_back(std::move(proposal));
  }
}

}  // namespace

Rule alloc_churn() {
  return {"alloc-churn", "GPU memory allocated and freed in a hot loop", {Source::api_calls}, propose};
}

}  // namespace memtoll::rules
