#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analyzer/base/text.hpp"
#include "reports/common/advice.hpp"
#include "reports/common/input.hpp"

namespace memtoll::rules {
namespace {

// Taking a batch over from a data loader's worker takes about this long.
constexpr Estimate<Ns> kHandOver{2 * kMillisecond, kMillisecond, 0};
constexpr std::size_t kMostOtherLines = 4;

struct Wording {
  std::string_view did;
  std::string_view why;
  Advice advice;
};

Wording wording_of(HostActivity activity) {
  constexpr Advice kMoreWorkers{.example = "prepare_ahead", .fix = "Give the data loader more workers."};
  switch (activity) {
    case HostActivity::loader:
      return {"waited for its data loader", "The workers make batches more slowly than the loop uses them.",
              kMoreWorkers};
    case HostActivity::loading:
      return {"built its batches", "This data loader has no workers, so it builds each batch on the loop's own thread.",
              kMoreWorkers};
    case HostActivity::queue:
      return {"waited for a queue",
              "Whatever fills the queue is slower than the loop.",
              {.fix = "Fill the queue from more threads or processes, or make each item cheaper to produce.",
               .trap = "Several producers can change the order of the items. If the queue holds requests that come in "
                       "their own time, there is nothing to fix."}};
    case HostActivity::socket:
      return {"waited for a socket or a pipe",
              "Another process sets the pace. If this is a server that waits for requests, there is nothing to fix.",
              {}};
    case HostActivity::file:
      return {"waited for a file",
              "Each step reads or writes on the loop's own thread, and launches nothing meanwhile.",
              {.fix = "Move that reading or writing to another thread, so that it goes on while the GPU runs a step."}};
    default:
      return {"built its batches",
              "This code runs on the loop's own thread just before each upload, and launches nothing meanwhile.",
              {.fix = "Build and upload the next batch on another thread, and hand it over through a short queue.",
               .trap = "Pure Python holds the GIL, so it gains only from another process. The batch must not depend on "
                       "the step before it."}};
  }
}

void edit_gaps(HostPlaceId id, HostActivity activity, const InputPlace& place, TimelineEdits& edits, Bound bound) {
  if (!is_work(activity)) {
    edits.ready.insert(id);
    return;
  }
  const bool is_handed_over = activity == HostActivity::loading || activity == HostActivity::receiving;
  for (const auto& [group, sums] : place.before) {
    const Ns each = sums.time / std::max<Ns>(1, static_cast<Ns>(sums.gaps));
    edits.gaps[group] += std::max<Ns>(0, each - (is_handed_over ? kHandOver[bound] : 0));
  }
}

// A queue may hold requests, as a socket may. Its items are taken for batches only if another thread was seen at work
// meanwhile, and if they did not come by the clock.
bool may_be_requests(const Timeline& timeline, HostActivity activity, HostPlaceId id, Ns time) {
  if (activity != HostActivity::queue) return activity == HostActivity::socket;
  const auto is_timer = [&](const Pace& pace) { return pace.place == id && pace.by_the_clock; };
  return 2 * timeline.host.feeding < time || std::ranges::any_of(timeline.host.paces, is_timer);
}

// The threads that fill the queue no longer hold the loop back.
void let_helpers_keep_up(const Timeline& timeline, TimelineEdits& edits) {
  for (const auto& [key, sums] : timeline.host.sums) {
    if (sums.beside && in_main_loop(timeline.groups[key.first])) edits.gaps[key.first] += sums.longest;
  }
}

std::string where_in_words(const HostPlace& place) {
  if (!place.located) return "before this line ";
  return place.function.starts_with("aten::") ? fmt::format("in {} ", place.function) : "here ";
}

void propose_for(const RuleInput& input, HostActivity activity, const std::map<HostPlaceId, InputPlace>& places,
                 Proposals& proposals) {
  const Timeline& timeline = input.timeline;
  const Interval span = timeline.judged_span();
  const Ns whole = timeline.timed_length(span);
  const auto& [id, lead] = *std::ranges::max_element(places, {}, [&](const auto& at) {
    return std::pair(timeline.host.places[at.first].activity == activity, at.second.total.time);
  });
  const GroupId next = std::ranges::max_element(lead.before, {}, [](const auto& at) { return at.second.time; })->first;
  const Location& location = timeline.location_of(id, next);

  Proposal proposal{.finding = {.span = span, .site = location.site}};
  Finding& finding = proposal.finding;
  HostSums all;
  Ns work = 0;
  std::set<std::string> named{site_key(finding.site)};
  for (const auto& [other, place] : places) {
    all += place.total;
    const HostActivity doing = timeline.host.places[other].activity;
    if (is_work(doing)) accumulate(work, place.total.time);
    for (const Bound bound : kBounds) edit_gaps(other, doing, place, proposal.edits[bound], bound);
    const Site& site = timeline.location_of(other, place.before.begin()->first).site;
    if (10 * place.total.time > lead.total.time && named.size() <= kMostOtherLines &&
        named.insert(site_key(site)).second)
      finding.other_sites.push_back(site);
  }
  if (activity == HostActivity::queue) {
    for (const Bound bound : kBounds) let_helpers_keep_up(timeline, proposal.edits[bound]);
  }
  // A capture does not show whether the code holds the GIL, or whether a queue's producer can be made faster.
  if (activity == HostActivity::code || activity == HostActivity::queue) proposal.edits.low = {};
  const Ns time = std::min(all.time, whole);
  all.idle = std::min(all.idle, time);
  const Wording wording = wording_of(activity);
  proposal.at_stake = time;
  finding.count = lead.total.gaps;
  finding.what = fmt::format("The loop {} {}for {} ({} of its time), and the GPU sat idle for {} of that.", wording.did,
                             where_in_words(timeline.host.places[id]), format_duration(time),
                             format_percent(share(time, whole)), format_duration(all.idle));
  finding.why = wording.why;
  finding.details = {{"input_ns", time}};
  finding.idle_for_input = all.idle;
  finding.former_rules = {"gpu-idle"};
  const Group& group = timeline.groups[next];
  place_in_run(timeline, group.phase, group.loop, true, finding);
  advise(input, {.lead = &group}, wording.advice, finding);

  finding.suspected = may_be_requests(timeline, activity, id, time);
  if (activity == HostActivity::code || activity == HostActivity::file) {
    proposal.ceiling = std::max<Ns>(0, whole - work);
    proposal.shares_ceiling = true;
    if (work > proposal.ceiling) finding.why += " On a thread of its own, this work then sets the pace.";
  }
  proposals.push_back(std::move(proposal));
}

void propose(const RuleInput& input, Proposals& proposals) {
  for (const auto& [activity, places] : find_inputs(input.timeline)) propose_for(input, activity, places, proposals);
}

}  // namespace

Rule input_wait() {
  return {"input-wait",
          "A loop that waits for its input, or builds it on its own thread",
          {Source::kernels, Source::api_calls, Source::host_threads},
          propose};
}

}  // namespace memtoll::rules
