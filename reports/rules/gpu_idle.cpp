#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/model/sites/owner.hpp"
#include "reports/common/advice.hpp"
#include "reports/common/idle_time.hpp"
#include "reports/common/wording.hpp"

namespace memtoll::rules {
namespace {

// Shorter single gaps are common while libraries load.
constexpr Ns kLongGap = 500 * kMillisecond;
constexpr double kShareOfTheRun = 0.25;
// A cause gets advice if it is this share of the idle time.
constexpr double kMainCause = 0.25;
// Above this time for each kernel, the host does more than launch, and a graph or fusion would not help.
constexpr Ns kSlowestLaunch = 100 * kMicrosecond;
constexpr std::size_t kRowsShown = 5;
constexpr std::size_t kLaunchersNamed = 3;

constexpr Advice kLaunchLess{.example = "launch_less",
                             .fix = "Capture the step in a graph, fuse its operations, or give each launch more work."};

struct Wording {
  std::string_view doing;
  std::string_view why;
  Advice advice;
};

Wording wording_of(HostActivity activity) {
  switch (activity) {
    case HostActivity::code:
    case HostActivity::loading:
      return {"running",
              "The GPU has run out of work while this code runs on the host.",
              {.fix = "Make this code faster, or run it less often. If the next kernels do not need its result, launch "
                      "them first."}};
    case HostActivity::receiving:
      return {"receiving a batch", "The loop takes each batch over from a data loader's worker here.", {}};
    case HostActivity::compiling:
      return {"compiling",
              "The program compiles code here while the GPU waits.",
              {.fix = "Keep shapes and types the same from step to step, and keep the compiler's cache between runs."}};
    case HostActivity::garbage:
      return {"collecting garbage",
              "Python's garbage collector stops the thread while it visits every object.",
              {.fix = "Freeze the objects that exist after start-up, so that the collector skips them.",
               .trap = "A frozen object that is part of a cycle is never freed."}};
    case HostActivity::no_core:
      return {"waiting for a core",
              "The thread was ready to run, but other threads or processes had all of its cores.",
              {.fix = "Give the job more cores, or run fewer workers and threads beside it."}};
    case HostActivity::file:
      return {"waiting for a file", "The thread waits for storage here while the GPU has no work.", {}};
    case HostActivity::threads:
      return {"waiting for a lock or a thread", "The thread is blocked here while the GPU has no work.", {}};
    case HostActivity::loader:
      return {"waiting for a data loader", "The loop waits for a batch now and then, as when an epoch begins.", {}};
    case HostActivity::queue:
    case HostActivity::socket:
      return {"waiting for input", "The thread waits for input here while the GPU has no work.", {}};
    case HostActivity::sleep:
      return {"sleeping", "The program sleeps here. If it is meant to, there is nothing to fix.", {}};
    case HostActivity::child:
      return {"waiting for a child process", "The program waits for another one here while the GPU has no work.", {}};
    case HostActivity::unseen:
      break;
  }
  return {"not seen", "The capture does not show what the host did before this line, so there is no advice.", {}};
}

std::string describe_cause(const RuleInput& input, const IdleCause& cause) {
  if (cause.launching) return "between one operation and the next";
  const Timeline& timeline = input.timeline;
  const HostPlace& place = timeline.host.places[cause.place];
  const Site& site = timeline.location_of(cause.place, cause.next).site;
  std::string text(wording_of(cause.activity).doing);
  if (!place.function.empty()) text += ' ' + place.function;
  if (cause.activity == HostActivity::garbage || cause.activity == HostActivity::no_core) return text;
  if (!place.located) return fmt::format("{}, before {}", text, describe(site));
  return site.line == 0 ? text : fmt::format("{} at {}", text, describe(site));
}

Table table_of(const RuleInput& input, const std::vector<IdleCause>& causes, Ns total) {
  Table table{.columns = {"Idle", "The host was"}};
  for (const IdleCause& cause : causes) {
    const Ns time = std::min(cause.time, total);  // The causes also hold rare gaps, which the total leaves out.
    if (table.rows.size() == kRowsShown || (!table.rows.empty() && time < causes.front().time / 20)) break;
    table.rows.push_back({format_duration(time), describe_cause(input, cause)});
    total -= time;
  }
  return table;
}

// Says how many kernels there are and which code launches them. Returns the group at the line that launches the most.
const Group* explain_launches(const Timeline& timeline, Ns idle, Finding& finding) {
  Sums all;
  std::map<std::string, std::uint64_t> by_function;
  std::map<std::string, std::pair<std::uint64_t, const Group*>> by_line;
  for (const Group& group : timeline.groups) {
    if (group.traits.role != ApiRole::launch || !in_main_loop(group)) continue;
    all += group.sums;
    const Site& site = timeline.location(group).site;
    auto& [count, first] = by_line[describe(site)];
    count += group.sums.count;
    if (first == nullptr) first = &group;
    const std::size_t first_own = timeline.location(group).borrowed ? 1 : 0;  // Before it is the other thread's frame.
    if (site.stack.size() <= first_own || site.stack[first_own].function.empty()) continue;
    const Frame& frame = site.stack[first_own];
    by_function[frame.file.empty() ? describe(site) : fmt::format("{} ({})", frame.function, base_name(frame.file))] +=
        group.sums.count;
  }
  if (all.count == 0 || idle / static_cast<Ns>(all.count) > kSlowestLaunch) return nullptr;
  const std::uint64_t steps = timeline.loop() != nullptr ? std::max<std::uint64_t>(1, timeline.loop()->steps) : 1;
  const auto launches = static_cast<Ns>(all.count);
  finding.why = fmt::format("{} launches {}. A kernel runs for {} on average, and the host needs about {} for each.",
                            timeline.loop() != nullptr ? "Each step" : "The program",
                            counted((all.count + steps / 2) / steps, "kernel"), format_duration(all.gpu / launches),
                            format_duration((all.computing + idle) / launches));
  finding.details["launches"] = launches;
  std::vector<std::pair<std::string, std::uint64_t>> most(by_function.begin(), by_function.end());
  std::ranges::stable_sort(most, std::greater(), [](const auto& entry) { return entry.second; });
  for (std::size_t at = 0; at < std::min(most.size(), kLaunchersNamed) && most.size() > 1; ++at) {
    finding.why += fmt::format("{} {} from {}", at == 0 ? " Of these," : ",",
                               format_percent(share(most[at].second, all.count)), most[at].first);
    if (at + 1 == std::min(most.size(), kLaunchersNamed)) finding.why += '.';
  }
  finding.why += " These gaps come from launching, and not from copies.";
  return std::ranges::max_element(by_line, {}, [](const auto& entry) { return entry.second.first; })->second.second;
}

// Compiling a model does not reach the loop of its generate method, which calls the model that was not compiled.
bool generates_text(const RuleInput& input, const Group& launcher) {
  return input.timeline.location(launcher).framework == Framework::pytorch &&
         std::ranges::count(sites::library_frames(input.trace.stack(launcher.stack)), "generate", &Frame::function) > 0;
}

void explain_cause(const RuleInput& input, const IdleCause& cause, Ns idle, Finding& finding) {
  const Timeline& timeline = input.timeline;
  const Group* next = &timeline.groups[cause.next];
  if (const Group* launcher = cause.launching ? explain_launches(timeline, cause.time, finding) : nullptr) {
    finding.site = timeline.location(*launcher).site;
    // This launch is only one of many at that line.
    finding.site.via.clear();
    finding.site.library.reset();
    finding.details["cause"] = "launching";
    if (!generates_text(input, *launcher)) return advise(input, {.lead = launcher}, kLaunchLess, finding);
    finding.fix = "memtoll knows no fix here: the library launches these kernels from its own loop of generation.";
    finding.no_known_fix = true;
    return;
  }
  const Wording wording = wording_of(cause.activity);
  finding.site = timeline.location_of(cause.place, cause.next).site;
  finding.range = input.trace.name(next->range);
  if (cause.launching) {
    finding.why = "The gaps are many and short, too short to see what the host does in them.";
  } else if (share(cause.time, idle) < kMainCause) {
    finding.why = "No one thing that the host does takes much of that time.";
  } else {
    finding.why = wording.why;
    finding.details["cause"] = std::string(wording.doing);
    advise(input, {.lead = next}, wording.advice, finding);
  }
}

void propose(const RuleInput& input, Proposals& proposals) {
  const Timeline& timeline = input.timeline;
  if (timeline.totals.kernels == 0) return;
  // A profiler's trace can have fewer steps than would make a loop by themselves.
  const std::uint64_t recurring =
      std::clamp<std::uint64_t>(timeline.loop() != nullptr ? timeline.loop()->steps : kLoop, 1, kLoop);
  const IdleTime idle = find_idle_time(input);
  Proposal proposal;
  IdleGaps all;
  for (GroupId id = 0; id < idle.by_group.size(); ++id) {
    const IdleGaps& gaps = idle.by_group[id];
    if (gaps.count < recurring && gaps.longest < kLongGap) continue;
    proposal.edits.high.gaps[id] = gaps.longest;
    accumulate(all.time, gaps.time + gaps.launching);
    all.longest = std::max(all.longest, gaps.longest);
    all.count += gaps.count;
  }
  Ns explained = 0;
  for (const IdleCause& cause : idle.causes) accumulate(explained, cause.time);
  const Ns time = std::min(explained, all.time);
  const Interval span = timeline.judged_span();
  if (share(time, timeline.timed_length(span)) < kShareOfTheRun) return;

  proposal.at_stake = proposal.ceiling = time;
  proposal.always_report = all.longest >= kLongGap;
  Finding& finding = proposal.finding;
  finding = {.count = all.count,
             .span = span,
             .what = fmt::format("The GPU was busy {} of the time. It sat idle for {} between the host's calls, in {} "
                                 "of up to {}.",
                                 format_busy_share(timeline.busy_share(span)), format_duration(time),
                                 counted(all.count, "gap"), format_duration(all.longest)),
             .details = {{"idle_ns", time}, {"longest_gap_ns", all.longest}},
             .table = table_of(input, idle.causes, time),
             .suspected = true};
  const Group& next = timeline.groups[idle.causes.front().next];
  place_in_run(timeline, next.phase, next.loop, all.count >= recurring, finding);
  explain_cause(input, idle.causes.front(), explained, finding);
  proposals.push_back(std::move(proposal));
}

}  // namespace

Rule gpu_idle() {
  return {"gpu-idle",
          "Long gaps and low use, with what the host was doing",
          {Source::copies, Source::kernels, Source::api_calls},
          propose};
}

}  // namespace memtoll::rules
