#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analyzer/base/text.hpp"
#include "memtoll/facts.hpp"
#include "reports/common/site_calls.hpp"

namespace memtoll::rules {
namespace {

using light::CountedCalls;

constexpr std::size_t kMostStalls = 5;
constexpr double kRarerThanEvery = 50;  // Steps.
// A stall in the loop is named from the first share of the run, and is a finding from the second. One that only waits,
// or lies outside the loop, is a finding from the third.
constexpr double kWorthNaming = 0.001;
constexpr double kWorthFixing = 0.0025;
constexpr double kWorthFixingOthers = 0.01;

// The rare calls of one line, such as a copy and the wait that follows it.
struct Stall {
  const CountedCalls* lead = nullptr;
  Ns held = 0;
  Ns longest = 0;
  Ns ceiling = 0;
  Interval span;
  bool is_at_new_line = true;  // The windows have none of its calls, not even quicker ones.
  bool is_in_windows = true;   // They have calls like these, but few.
};

bool only_waits(const CountedCalls& calls) {
  return is_wait(calls.role) || calls.small || calls.role == ApiRole::graph_launch;
}

double steps_of_run(const Timeline& timeline) {
  return timeline.loop() != nullptr ? timeline.whole_run->steps * static_cast<double>(timeline.loop()->steps) : 0;
}

// The waits of any line vary, so a longer one counts only if it outlasts several steps.
bool may_be_stall(const Timeline& timeline, const CountedCalls& calls) {
  constexpr Ns kSeveralSteps = 4;
  if (calls.phase != Phase::loop)
    return calls.is_rare && (calls.is_copy || calls.role == ApiRole::pin || is_wait(calls.role));
  if (!calls.is_rare) return static_cast<double>(calls.calls) * kRarerThanEvery < steps_of_run(timeline);
  return !calls.is_known || !only_waits(calls) || calls.longest > kSeveralSteps * timeline.loop()->mean_step();
}

// A call that moves next to nothing is slow because it waits for GPU work, which no fix of that call removes. It costs
// at most the step that the host could have queued meanwhile. Outside a loop, such a wait is only the end of the work.
std::vector<Stall> find_stalls(const Timeline& timeline) {
  const Ns step = timeline.loop() != nullptr ? timeline.loop()->mean_step() : 0;
  std::map<std::pair<std::uint32_t, std::optional<Phase>>, Stall> by_line;
  for (const CountedCalls& calls : timeline.whole_run->calls) {
    if (!may_be_stall(timeline, calls)) continue;
    Stall& stall =
        by_line.try_emplace({calls.location, calls.phase}, Stall{.lead = &calls, .span = calls.span}).first->second;
    const auto weight = [](const CountedCalls& some) { return std::pair(some.is_copy, some.held); };
    if (weight(calls) > weight(*stall.lead)) stall.lead = &calls;
    accumulate(stall.held, calls.held);
    stall.longest = std::max(stall.longest, calls.longest);
    stall.span = hull(stall.span, calls.span);
    stall.is_at_new_line &= !calls.is_known;
    stall.is_in_windows &= !calls.is_rare;
  }
  std::vector<Stall> stalls;
  for (auto& [line, stall] : by_line) {
    const CountedCalls& lead = *stall.lead;
    if (lead.phase != Phase::loop && (is_wait(lead.role) || (lead.small && lead.calls < kLoop))) continue;
    const bool is_capped = lead.phase == Phase::loop && only_waits(lead);
    stall.ceiling = is_capped ? std::min(stall.held, to_ns(static_cast<double>(lead.calls) * step)) : stall.held;
    stalls.push_back(stall);
  }
  std::ranges::stable_sort(stalls, std::greater(), &Stall::ceiling);
  return stalls;
}

std::string describe_calls(const Trace& trace, const CountedCalls& calls) {
  std::string text = fmt::format("{} of {}", counted(calls.calls, "call"), trace.name(calls.api));
  if (!calls.is_copy) return text;
  const std::string memory =
      calls.host_memory == MemoryKind::unknown ? "the host" : fmt::format("{} memory", word(calls.host_memory));
  const std::string way = calls.direction == Direction::htod   ? " from " + memory + " to the GPU"
                          : calls.direction == Direction::dtoh ? " from the GPU to " + memory
                                                               : "";
  return fmt::format("{}, with {}{},", text, format_bytes(calls.bytes), way);
}

Finding finding_for(const RuleInput& input, const Stall& stall) {
  const Timeline& timeline = input.timeline;
  const CountedCalls& lead = *stall.lead;
  Finding finding{.count = lead.calls,
                  .bytes = lead.is_copy ? lead.bytes : 0,
                  .span = stall.span,
                  .phase = lead.phase,
                  .once = lead.calls == 1 || lead.phase.value_or(Phase::loop) != Phase::loop,
                  .site = timeline.locations[lead.location].site,
                  .saving = {.high = stall.ceiling},
                  .suspected = true};
  (only_waits(lead) ? finding.waited : finding.blocked) = stall.held;
  finding.what =
      fmt::format("{} held the host for {}.", describe_calls(input.trace, lead), format_duration(stall.held));
  if (lead.calls > 1) finding.what += fmt::format(" The longest took {}.", format_duration(stall.longest));
  const std::uint64_t apart = std::llround(share(steps_of_run(timeline), lead.calls));
  if (lead.phase == Phase::loop && apart > 1 && lead.calls > 1)
    finding.what += fmt::format(" That is one in about {} steps.", format_count(apart));
  finding.why = fmt::format(
      "The windows of this light recording have {}, so memtoll cannot tell how much of that time a fix would win.",
      stall.is_in_windows    ? "too few of these calls"
      : stall.is_at_new_line ? "no call from this line"
                             : "only smaller or quicker calls from this line");
  const Ns born = input.trace.facts.number(fact::process_start_ns).value_or(0);
  finding.fix = fmt::format(
      "To get its cause, its fix and its price, record it without --light. It first came {} after the process began, "
      "and --delay and --duration choose a part of a run.",
      time_or_zero(stall.span.start - born));
  finding.details["api"] = input.trace.name(lead.api);
  finding.details["longest_ns"] = stall.longest;
  if (lead.is_copy) finding.details["direction"] = std::string(word(lead.direction));
  return finding;
}

void propose(const RuleInput& input, Proposals& proposals) {
  const Timeline& timeline = input.timeline;
  if (!timeline.whole_run) return;
  std::size_t named = 0;
  for (const Stall& stall : find_stalls(timeline)) {
    const bool in_loop = stall.lead->phase == Phase::loop;
    const Ns run = length(in_loop ? timeline.whole_run->loop : timeline.whole_run->active);
    const bool outlasts_a_step = in_loop && stall.is_at_new_line && stall.longest >= timeline.loop()->mean_step();
    const bool is_finding =
        share(stall.ceiling, run) >= (in_loop && !only_waits(*stall.lead) ? kWorthFixing : kWorthFixingOthers);
    const bool is_named = is_finding || outlasts_a_step || (in_loop && share(stall.held, run) >= kWorthNaming);
    if (stall.held < kMillisecond || !is_named) continue;
    proposals.push_back({.finding = finding_for(input, stall), .always_report = is_finding, .is_priced = true});
    // If another rule can price these calls after all, its finding replaces this one.
    const auto is_here = [&](const Group& group) { return group.location == stall.lead->location; };
    if (stall.is_in_windows) edit(proposals.back(), groups_where(timeline, is_here), {});
    if (++named == kMostStalls) return;
  }
}

}  // namespace

Rule rare_stall() {
  return {"rare-stall",
          "Slow calls that a light recording counted, but did not see enough of",
          {Source::api_calls},
          propose,
          {}};
}

}  // namespace memtoll::rules
