#include <fmt/core.h>

#include <set>

#include "analyzer/base/text.hpp"
#include "analyzer/model/unified_memory/activity.hpp"
#include "reports/common/advice.hpp"
#include "reports/common/churn.hpp"
#include "reports/common/small.hpp"
#include "reports/common/wording.hpp"

namespace memtoll::rules {
namespace {

constexpr std::string_view kNeededWaits =
    "Keep a wait wherever the host goes on to read a result, to refill a buffer in flight, or to stop a timer.";
constexpr Advice kDropWait{.example = "wait_once",
                           .fix =
                               "Wait once, after the loop. Work in one stream is in order already. Between streams, "
                               "let one wait for an event of the other.",
                           .trap = kNeededWaits,
                           .edits_the_call = true};
constexpr Advice kSetAsync{.example = "set_async",
                           .fix = "Set the memory with the async call, on the stream that does the work.",
                           .trap = kNeededWaits,
                           .edits_the_call = true};
constexpr Advice kFreeLater{.example = "keep_memory",
                            .fix = "Free the memory after the loop, or take it from a memory pool.",
                            .trap = kNeededWaits,
                            .edits_the_call = true};
constexpr Advice kFillOnGpu{.example = "fill_on_gpu",
                            .fix = "Send the data once, before the loop, or pass it as a kernel argument.",
                            .trap = "Pinning does not help: the wait costs the time, not the transfer.",
                            .edits_the_call = true};
constexpr Advice kSendAsync{
    .example = "send_async",
    .fix = "Send it with an async copy in the kernels' stream, and do not wait after it: they wait by themselves.",
    .trap = "Do not refill a pinned buffer while its copy is in flight.",
    .edits_the_call = true};

constexpr Advice kSkipUploadWait{
    .example = "skip_upload_wait",
    .fix = "The copy is asynchronous already. Drop the wait after it: kernels in the same stream wait by themselves.",
    .trap = "Do not refill a pinned buffer while its copy is in flight: give each step its own.",
    .edits_the_call = true};
constexpr Advice kIndexOnGpu{.example = "index_on_gpu",
                             .fix = "Send the indices to the GPU once, before the loop, and index with that copy.",
                             .edits_the_call = true};

// Up to this size an upload is most likely a constant. A larger one is most likely a step's own data.
constexpr std::uint64_t kConstant = 64;

std::string why_it_costs(const RuleInput& input, const SiteCalls& site_calls) {
  if (!site_calls.repeats) return "That is the time that the GPU needed for the work before it.";
  return "Each wait leaves the GPU's queue empty until the host has prepared more. " +
         describe_gpu_work(input.timeline, site_calls.sums.span);
}

void propose_for_wait(const RuleInput& input, const SiteCalls& site_calls, Proposals& proposals) {
  Proposal proposal = proposal_for(input, site_calls);
  Finding& finding = proposal.finding;
  const ApiRole role = site_calls.lead->traits.role;
  finding.bytes = 0;
  if (role == ApiRole::free) finding.former_rules = {"alloc-churn"};
  finding.what = fmt::format("{} to {} held the host for {}{}.", counted(site_calls.sums.count, "call"),
                             input.trace.name(site_calls.lead->api), format_duration(proposal.at_stake),
                             is_wait(role) ? "" : ": it waits for the GPU, though its name does not say so");
  finding.why = why_it_costs(input, site_calls);
  if (site_calls.repeats) {
    finding.price = role == ApiRole::free ? "The memory stays allocated for longer." : "";
    advise(input, site_calls, is_wait(role) ? kDropWait : role == ApiRole::memset ? kSetAsync : kFreeLater, finding);
    const Cost call = role == ApiRole::memset ? Cost{.scale = 0, .fixed = 3 * kMicrosecond} : Cost{};
    edit(proposal, site_calls.groups, {.call = call, .waiting = Waiting::skip, .removed = is_wait(role)});
  }
  proposals.push_back(std::move(proposal));
}

const Advice& advice_for_upload(const RuleInput& input, const SiteCalls& site_calls) {
  const Group& lead = *site_calls.lead;
  if (purpose_of(input, lead) == sites::CallPurpose::index) return kIndexOnGpu;
  if (site_calls.sums.largest <= kConstant) return kFillOnGpu;
  if (directives_of(input, lead) != sites::Directives::none) return kSendAsync;
  const Framework framework = framework_of(input, site_calls);
  const bool calls_cuda = framework == Framework::runtime || framework == Framework::driver;
  const bool only_the_wait_is_left =
      calls_cuda ? lead.traits.async : framework == Framework::pytorch && lead.host_memory == MemoryKind::pinned;
  return only_the_wait_is_left ? kSkipUploadWait : kSendAsync;
}

void propose_for_upload(const RuleInput& input, const SiteCalls& site_calls, Proposals& proposals) {
  if (!site_calls.in_loop) return;
  Proposal proposal = proposal_for(input, site_calls);
  Finding& finding = proposal.finding;
  finding.what = fmt::format("{}, each of which waits for the stream to drain. The host was held for {}.",
                             describe_copies(site_calls), format_duration(proposal.at_stake));
  finding.why = why_it_costs(input, site_calls);
  const bool constant = site_calls.sums.largest <= kConstant;
  advise(input, site_calls, advice_for_upload(input, site_calls), finding);
  const Estimate<Ns> dispatch = dispatch_time(framework_of(input, site_calls));
  for (const Bound bound : kBounds) {
    const bool removed = constant && bound != Bound::low;
    edit(proposal.edits[bound], site_calls.groups,
         {.waiting = Waiting::skip, .removed = removed, .gap_saved = removed ? dispatch[bound] : 0});
  }
  edit(proposal, site_calls.waits, {.waiting = Waiting::skip, .removed = true});
  proposals.push_back(std::move(proposal));
}

void propose(const RuleInput& input, Proposals& proposals) {
  const Timeline& timeline = input.timeline;
  // A wait after which the host touches managed memory is one that the program needs.
  std::set<const Group*> left_alone;
  for (const um::Accessor& accessor : input.um.accessors) {
    if (accessor.device == kCpu && accessor.group != kNoGroup) left_alone.insert(&timeline.groups[accessor.group]);
  }
  // A free whose memory is allocated again is `alloc-churn`'s, whose fix removes the wait too.
  for (const Churn& churn : find_churn(input, ApiRole::allocate, ApiRole::free)) {
    for (const GroupId id : churn.releases) left_alone.insert(&timeline.groups[id]);
  }
  const auto waits = [&](const Group& group) {
    const ApiRole role = group.traits.role;
    const bool implicit = (role == ApiRole::free || role == ApiRole::memset) && group.sums.waited > group.sums.own;
    return group.sums.blocking_calls > 2 * group.sums.lags && group.owner == kNoGroup && (is_wait(role) || implicit) &&
           !timeline.location(group).through_mpi && !left_alone.contains(&group);
  };
  for (const SiteCalls& site_calls : calls_by_site(timeline, waits)) propose_for_wait(input, site_calls, proposals);
  for (const SiteCalls& site_calls : small_copies_of_kind(timeline, SmallCopy::upload))
    propose_for_upload(input, site_calls, proposals);
}

}  // namespace

Rule needless_sync() {
  return {"needless-sync",
          "Waits, plain or hidden, after which the GPU idles",
          {Source::kernels, Source::api_calls},
          propose};
}

}  // namespace memtoll::rules
