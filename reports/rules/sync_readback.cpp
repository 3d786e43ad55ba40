#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analyzer/base/text.hpp"
#include "reports/common/advice.hpp"
#include "reports/common/answers.hpp"
#include "reports/common/small.hpp"
#include "reports/common/switches.hpp"
#include "reports/common/wording.hpp"

namespace memtoll::rules {
namespace {

constexpr Advice kReadOnce{
    .example = "read_once",
    .fix =
        "Keep the values on the GPU and read them once, after the loop. If the host needs each one, copy it to pinned "
        "memory without blocking, and read it a step later, behind an event.",
    .trap =
        "If the value decides whether the loop goes on, you can test it only every few steps, which runs extra ones. A "
        "copy back that does not block needs a wait before its result is read.",
    .edits_the_call = true};

constexpr Advice kSelectOnGpu{
    .example = "select_on_gpu",
    .fix =
        "Compute both sides of the branch, and select between them on the GPU. If it only checks for an error or for "
        "the end of the loop, test it every few steps.",
    .trap = "A loop that tests its end less often runs extra steps.",
    .edits_the_call = true};
constexpr Advice kFixedShape{
    .example = "fixed_shape",
    .fix = "Give the result a size that does not depend on the data: mask the values, and do not select them.",
    .edits_the_call = true};
constexpr Advice kNumberOnHost{.example = "number_on_host",
                               .fix = "Keep this number on the host, where the operation needs it.",
                               .edits_the_call = true};

struct Reading {
  std::string_view what;
  const Advice* advice;
};

Reading reading_for(sites::CallPurpose purpose) {
  switch (purpose) {
    case sites::CallPurpose::branch:
      return {"A value is read back to decide a branch", &kSelectOnGpu};
    case sites::CallPurpose::shape:
      return {"The size of the result depends on the data, so it is read back", &kFixedShape};
    case sites::CallPurpose::argument:
      return {"The operation needs a number on the host, so it reads a tensor back", &kNumberOnHost};
    default:
      return {"A value is read back here", &kReadOnce};
  }
}

// An upload further down in the same function belongs to the same step, and so is not the next step's batch.
bool comes_later_in_the_step(const Site& download, const Site& upload) {
  return download.file == upload.file && download.function == upload.function && download.line < upload.line;
}

// A single value before an upload is usually a loss that is logged before the next batch, unless the upload is part of
// the same step. An array is more often an input of the host's own work, unless a whole batch follows.
const Group* answer_to(const RuleInput& input, const SiteCalls& site_calls, const std::vector<GroupId>& answers) {
  const Timeline& timeline = input.timeline;
  const GroupId id = answers[site_calls.lead - timeline.groups.data()];
  if (id == kNoGroup || !timeline.groups[id].small) return nullptr;
  const Group& answer = timeline.groups[id];
  const bool in_step =
      comes_later_in_the_step(timeline.location(*site_calls.lead).site, timeline.location(answer).site);
  return site_calls.sums.largest > kScalar || in_step ? &answer : nullptr;
}

void read_once(const RuleInput& input, const SiteCalls& site_calls, Proposal& proposal) {
  edit(proposal, site_calls.waits, {.waiting = Waiting::skip, .removed = true});
  // The value is still used, on the GPU, so the framework's own time for it mostly stays.
  edit(proposal.edits.low, site_calls.groups,
       {.call = {.scale = 0, .fixed = 5 * kMicrosecond}, .waiting = Waiting::skip});
  edit(proposal.edits.expected, site_calls.groups, {.waiting = Waiting::skip, .removed = true});
  edit(proposal.edits.high, site_calls.groups,
       {.waiting = Waiting::skip,
        .removed = true,
        .gap_saved = dispatch_time(framework_of(input, site_calls)).expected});
}

void propose_for_loop(const RuleInput& input, const SiteCalls& site_calls, const Advice& advice, const Group* answer,
                      Proposal& proposal) {
  Finding& finding = proposal.finding;
  const Site* upload = answer == nullptr ? nullptr : &input.timeline.location(*answer).site;
  const bool has_switch = switch_for(input, *site_calls.lead) != nullptr;
  // A single value can still be a logged one, before a constant is sent. So it is only suspected.
  const bool is_array = site_calls.sums.largest > kScalar;
  if (upload != nullptr && !has_switch && is_array && comes_later_in_the_step(finding.site, *upload)) {
    finding.why = fmt::format(
        "The host seems to need this result now, for it sends new data at {} before any kernel runs. Such a read "
        "cannot be deferred, and is not in the total. Only moving the host's work to the GPU removes it.",
        describe(*upload));
    finding.details["needed_now"] = std::int64_t{1};
    proposal.always_list = finding.phase.value_or(Phase::loop) == Phase::loop;  // Its warm-up would only repeat it.
    return;
  }
  finding.why = "Each read waits for all the work queued before it, and leaves the GPU's queue empty. " +
                describe_gpu_work(input.timeline, site_calls.sums.span);
  read_once(input, site_calls, proposal);
  if (&advice == &kReadOnce) finding.price = "The values stay on the GPU until they are read.";
  advise(input, site_calls, advice, finding);
  if (upload == nullptr || has_switch) return;
  finding.suspected = true;
  proposal.edits.low = {};
  finding.why +=
      " The host then sends new data before any kernel runs. If it computes that data from this result, the "
      "read cannot be deferred.";
}

// For each switch, the work that it removes and that no proposal has claimed yet.
using RemovedWork = std::map<const Example*, std::vector<GroupId>>;

// A switch that turns a check off also saves the kernels of that check.
void remove_switched_work(const RuleInput& input, const SiteCalls& site_calls, RemovedWork& unclaimed,
                          Proposal& proposal) {
  const Example* entry = switch_for(input, *site_calls.lead);
  if (entry == nullptr) return;
  if (!unclaimed.contains(entry)) unclaimed[entry] = work_removed_by(input, *entry);
  const Estimate<Ns> dispatch = dispatch_time(framework_of(input, site_calls));
  Finding& finding = proposal.finding;
  const std::size_t claimed = std::erase_if(unclaimed[entry], [&](GroupId id) {
    const Group& group = input.timeline.groups[id];
    const Site& site = input.timeline.location(group).site;
    if (group.loop != site_calls.lead->loop || site.line != finding.site.line || site.file != finding.site.file)
      return false;
    for (const Bound bound : kBounds)
      edit(proposal.edits[bound], {id}, {.removed = true, .gap_saved = dispatch[bound]});
    return true;
  });
  if (claimed > 0) finding.basis = "The saving includes the kernels that the library then no longer launches.";
}

void propose(const RuleInput& input, Proposals& proposals) {
  RemovedWork unclaimed;
  const std::vector<SiteCalls> readbacks = small_copies_of_kind(input.timeline, SmallCopy::readback);
  const std::vector<GroupId> answers = std::ranges::any_of(readbacks, &SiteCalls::repeats)
                                           ? find_answers(input.timeline)
                                           : std::vector(input.timeline.groups.size(), kNoGroup);
  for (const SiteCalls& site_calls : readbacks) {
    Proposal proposal = proposal_for(input, site_calls);
    const Reading reading = reading_for(purpose_of(input, *site_calls.lead));
    proposal.finding.what = fmt::format("{}: {}. The host was held for {}.", reading.what, describe_copies(site_calls),
                                        format_duration(proposal.at_stake));
    if (site_calls.repeats) {
      propose_for_loop(input, site_calls, *reading.advice, answer_to(input, site_calls, answers), proposal);
      remove_switched_work(input, site_calls, unclaimed, proposal);
    } else {
      proposal.finding.why = "That is the time that the GPU needed to compute it.";
    }
    proposals.push_back(std::move(proposal));
  }
}

}  // namespace

Rule sync_readback() {
  return {"sync-readback",
          "A small copy back, such as .item(), that stalls a loop",
          {Source::copies, Source::kernels, Source::api_calls},
          propose};
}

}  // namespace memtoll::rules
