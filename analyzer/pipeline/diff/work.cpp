#include "analyzer/pipeline/diff/work.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/pipeline/diff/gaps.hpp"
#include "analyzer/pipeline/diff/machines.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::diff {
namespace {

constexpr double kSameWork = 0.02;
constexpr double kSameKernel = 1.25;  // Launches that differ more in length do different amounts of work.
constexpr double kSameStep = 1.05;    // Steps whose calls and bytes differ by less do the same.
// A few launches beside a long run of copies say nothing of its length.
constexpr double kLeastKernelShare = 0.01;
// Warm-up takes a few steps from a loop, and not always as many.
constexpr double kSameStepCount = 1.15;
constexpr double kWarmUpSteps = 2;

bool is_about_one(double ratio) { return std::abs(ratio - 1) <= kSameWork; }
bool within_factor(double a, double b, double factor) { return a <= b * factor && b <= a * factor; }

double bytes_across_link(const Totals& totals) {
  double bytes = static_cast<double>(totals.um.htod_bytes.value_or(0) + totals.um.dtoh_bytes.value_or(0));
  for (const Direction way : {Direction::htod, Direction::dtoh}) {
    bytes += static_cast<double>(totals.by_direction[static_cast<std::size_t>(way)].bytes);
  }
  return bytes;
}

// A summary has only the total of its kernels, which gets an empty name.
Workload workload_of(const Run& run, bool by_events) {
  Workload load;
  if (by_events) {
    for (const auto& [key, calls] : run.events->calls) load.add(calls);
    return load;
  }
  const Report& report = run.report;
  Launches& all = load.kernels[""];
  all.count = static_cast<double>(report.totals.kernels);
  for (const ProcessSummary& process : report.processes) all.time += static_cast<double>(process.kernels);
  load.copies = static_cast<double>(report.totals.all.copies);
  load.bytes = static_cast<double>(report.totals.all.bytes);
  load.pageable_bytes = static_cast<double>(report.costs.pageable_bytes);
  for (const auto& [api, cost] : report.costs.apis) {
    if (is_wait(api_traits(api).role)) load.waits += static_cast<double>(cost.calls);
  }
  return load;
}

// Without events, the whole run has to stand for its loop.
Workload loop_workload_of(const Run& run, bool by_events) {
  return by_events && run.loop() != nullptr ? run.events->loop : workload_of(run, by_events);
}

Launches all_launches(const Workload& load) {
  Launches all;
  for (const auto& [name, launches] : load.kernels) all = {all.count + launches.count, all.time + launches.time};
  return all;
}

// AFTER's launch count over BEFORE's, if kernels that make up more than half of the kernel time agree on it.
std::optional<double> ratio_by_kernels(const Workload& before, const Workload& after, Ns time_before) {
  const double total = all_launches(before).time;
  if (total < kLeastKernelShare * static_cast<double>(time_before)) return std::nullopt;
  std::vector<std::pair<double, double>> votes;  // A ratio, and its weight.
  for (const auto& [name, was] : before.kernels) {
    const auto later = after.kernels.find(name);
    if (later == after.kernels.end() || was.count == 0 || later->second.count == 0) continue;
    const Launches& now = later->second;
    const double ratio = now.count / was.count, each = share(now.time / now.count, was.time / was.count);
    if (is_about_one(ratio) || (each < kSameKernel && each > 1 / kSameKernel)) votes.emplace_back(ratio, was.time);
  }
  std::ranges::sort(votes);
  double agreeing = 0;
  for (auto first = votes.begin(), last = first; last != votes.end(); ++last) {
    for (; last->first > first->first * (1 + 2 * kSameWork); ++first) agreeing -= first->second;
    agreeing += last->second;
    if (agreeing > total / 2) return last->first;
  }
  return std::nullopt;
}

// Whether `after` launches and copies `ratio` times as much as `before`.
bool is_in_proportion(const Workload& before, const Workload& after, double ratio) {
  return within_factor(all_launches(before).count * ratio, all_launches(after).count, kSameStep) &&
         within_factor(before.bytes * ratio, after.bytes, kSameStep);
}

// The steps of each level of the loop, the outermost first.
std::vector<double> steps_by_level(const Loop& loop) {
  std::vector<double> steps{static_cast<double>(loop.steps)};
  for (const LoopLevel& level : loop.inner) {
    if (level.steps > 0) steps.push_back(static_cast<double>(level.steps));
  }
  return steps;
}

// Whether `after` is `ratio` times as many steps as `before`, apart from warm-up.
bool steps_fit(double before, double after, double ratio) {
  return within_factor(before * ratio, after, kSameStepCount) ||
         (within_factor(before * ratio, after, 1.5) && std::abs(before * ratio - after) <= kWarmUpSteps);
}

// The loop finder can take an epoch for the step in one run, and a batch in the other. This looks for two levels whose
// steps stand in the given ratio.
std::optional<StepWork> by_levels(const std::vector<double>& before, const std::vector<double>& after, double ratio) {
  for (const double was : before) {
    for (const double now : after) {
      if (steps_fit(was, now, ratio)) return StepWork{(now / after.front()) / (was / before.front())};
    }
  }
  return std::nullopt;
}

std::string command_of(const Run& run) {
  return run.report.processes.empty() ? "" : run.report.processes.front().facts.text(fact::command);
}

}  // namespace

Work compare_work(const Run& before, const Run& after) {
  const bool by_events = before.events && after.events;
  if (const auto ratio =
          ratio_by_kernels(workload_of(before, by_events), workload_of(after, by_events), before.active)) {
    // More ranks do more work in the same time.
    const double each = *ratio * share(static_cast<double>(std::max<std::uint64_t>(before.report.ranks, 1)),
                                       static_cast<double>(std::max<std::uint64_t>(after.report.ranks, 1)));
    return {is_about_one(each) ? 1 : each, WorkMeasure::kernels};
  }
  // Copying fewer bytes may be the fix itself, so only equal totals say anything about the amount of work.
  const double bytes = share(bytes_across_link(after.report.totals), bytes_across_link(before.report.totals));
  return {1, is_about_one(bytes) ? WorkMeasure::bytes : WorkMeasure::none};
}

std::optional<StepWork> compare_step_work(const Run& before, const Run& after, const Work& whole) {
  const std::vector<double> was = steps_by_level(*before.loop()), now = steps_by_level(*after.loop());
  const double steps_ratio = now.front() / was.front();
  if (whole.measure == WorkMeasure::given) {
    // The user counts the warm-up too, so counts that fit the loops mean that the steps are the same.
    const bool fits = steps_fit(was.front(), now.front(), whole.ratio) && steps_ratio != 1;
    return StepWork{fits ? 1 : whole.ratio / steps_ratio};
  }
  const bool by_events = before.events && after.events;
  const Workload load_before = loop_workload_of(before, by_events), load_after = loop_workload_of(after, by_events);
  std::optional<double> launches;
  if (by_events) launches = ratio_by_kernels(load_before, load_after, before.loop()->recorded_time());
  if (!by_events && whole.measure == WorkMeasure::kernels) launches = whole.ratio;

  if (launches && steps_fit(was.front(), now.front(), *launches)) return StepWork{};
  // A fix may well change what a step launches, but it seldom changes how many steps there are.
  if (steps_fit(was.front(), now.front(), 1))
    return StepWork{.launches = launches ? std::optional(*launches / steps_ratio) : std::nullopt};
  // The same calls can work on a larger batch, which only the kernels' length shows.
  const double kernels_before = all_launches(load_before).time, kernels_after = all_launches(load_after).time;
  const bool same_length = within_factor(kernels_before * steps_ratio, kernels_after, kSameKernel);
  if (same_length && is_in_proportion(load_before, load_after, steps_ratio)) return StepWork{};
  if (const std::optional<StepWork> work = by_levels(was, now, launches.value_or(1))) return work;
  // The same kernels in all, cut into other steps.
  if (launches && within_factor(*launches, 1, kSameStepCount)) return StepWork{*launches / steps_ratio};
  return std::nullopt;
}

bool is_repeat_of(const Run& earlier, const Run& newest) {
  const Gaps known = gaps_in_times(newest);
  const auto is_known = [&](const NotSeen& gap) { return std::ranges::count(known, gap.code, &NotSeen::code) > 0; };
  if (command_of(earlier) != command_of(newest) || earlier.report.ranks != newest.report.ranks || earlier.active <= 0 ||
      (earlier.loop() == nullptr) != (newest.loop() == nullptr) || compare_machines(earlier, newest).differ ||
      !std::ranges::all_of(gaps_in_times(earlier), is_known)) {
    return false;
  }
  const bool by_events = earlier.events && newest.events;
  const Workload was = loop_workload_of(earlier, by_events), now = loop_workload_of(newest, by_events);
  // Each kind is compared alone, because a fix may remove one wait among a thousand launches, or only pin the memory.
  const auto does_the_same = [&](double ratio) {
    return is_in_proportion(was, now, ratio) &&
           std::ranges::all_of(std::array{&Workload::copies, &Workload::waits, &Workload::pageable_bytes},
                               [&](auto kind) { return within_factor(was.*kind * ratio, now.*kind, kSameStep); });
  };
  if (newest.loop() == nullptr) return does_the_same(1);
  const auto steps_was = static_cast<double>(earlier.loop()->steps);
  const auto steps_now = static_cast<double>(newest.loop()->steps);
  return does_the_same(steps_now / steps_was) || (!by_events && steps_fit(steps_was, steps_now, 1) && does_the_same(1));
}

}  // namespace memtoll::diff
