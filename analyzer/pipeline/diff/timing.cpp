#include "analyzer/pipeline/diff/timing.hpp"

#include <algorithm>
#include <vector>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/model/replay/overhead.hpp"

namespace memtoll::diff {
namespace {

constexpr std::size_t kMostTries = 256;  // The most sites that are tried as the end of the start-up.

struct StartUpSite {
  const Calls* calls;
  std::uint64_t done;  // How many copies, kernels and allocations all sites had completed when this site ended.
};

// The sites that ended before the run's findings and its main work began, ordered by their end.
std::vector<StartUpSite> start_up_of(const Run& run) {
  const auto& all = run.events->calls;
  const auto heaviest = std::ranges::max_element(all, {}, [](const auto& entry) { return entry.second.gpu; });
  if (heaviest == all.end()) return {};
  const Ns until = std::min(heaviest->second.span.start, run.events->first_finding);
  std::vector<StartUpSite> sites;
  for (const auto& [key, calls] : all) {
    if (calls.span.end <= until) sites.push_back({&calls, 0});
  }
  std::ranges::sort(sites, {}, [](const StartUpSite& site) { return site.calls->span.end; });
  std::uint64_t done = 0;
  for (StartUpSite& site : sites) {
    const Calls& calls = *site.calls;
    if (calls.is_copy || !calls.kernel.empty() || calls.role == ApiRole::pin || calls.role == ApiRole::allocate) {
      done += calls.count;
    }
    site.done = done;
  }
  return sites;
}

// True for one process, or the ranks of one job on one host. Their start-up ends when the last of them finishes it.
bool has_one_start_up(const Run& run) {
  if (!run.events || run.events->in_windows) return false;
  const Report& report = run.report;
  return run.events->working == 1 ||
         (report.ranks_compared && report.ranks == run.events->working && report.hosts == 1);
}

// The time to start CUDA and load its libraries is random, so it is left out. Only the part that both runs share is
// left out, so that a fix's own cost, such as pinning, is still counted.
void leave_out_start_up(const Run& before, const Run& after, const Lines& lines, MeasuredSaving& timing) {
  if (!has_one_start_up(before) || !has_one_start_up(after)) return;
  const std::vector<StartUpSite> was = start_up_of(before), now = start_up_of(after);
  std::size_t tries = 0;
  for (auto site = was.rbegin(); site != was.rend() && tries < kMostTries; ++site, ++tries) {
    const Calls& calls = *site->calls;
    const auto same = std::ranges::find_if(now, [&](const StartUpSite& other) {
      return other.done == site->done && other.calls->count == calls.count && other.calls->api == calls.api &&
             lines.same_line(calls.site, other.calls->site);
    });
    if (same == now.end()) continue;
    const Ns rest_before = before.events->last_event - calls.span.end;
    const Ns rest_after = after.events->last_event - same->calls->span.end;
    if (rest_before <= 0 || rest_after <= 0) continue;
    timing = {.before = rest_before, .after = rest_after, .start_up_ends = calls.site};
    return;
  }
}

// The recorder's overhead per process, assuming that no wait hid any of it.
double cost_of_recording(const Report& report) {
  const auto cost = [](std::uint64_t count, bool has_op, OpKind kind) {
    Group group;
    group.has_op = has_op;
    group.kind = kind;
    group.sums.blocking_calls = 1;
    const Overhead overhead = RecorderCost().of(group, Bound::expected);
    return static_cast<double>(count) * static_cast<double>(overhead.in_call + overhead.before_call);
  };
  double total = 0;
  for (const auto& [api, sums] : report.costs.apis) {
    const ApiRole role = api_traits(api).role;
    const bool copies = role == ApiRole::copy || role == ApiRole::memset;
    total += cost(sums.calls, copies || role == ApiRole::launch, copies ? OpKind::copy : OpKind::kernel);
  }
  const auto works = [](const ProcessSummary& process) { return length(process.active) > 0; };
  return share(total, static_cast<double>(std::ranges::count_if(report.processes, works)));
}

}  // namespace

MeasuredSaving compare_times(const Run& before, const Run& after, const Lines& lines, const Work& work) {
  MeasuredSaving timing{.before = before.active, .after = after.active};
  leave_out_start_up(before, after, lines, timing);
  timing.saving = timing.before - to_ns(static_cast<double>(timing.after) / work.ratio);
  timing.recorder = to_ns(cost_of_recording(before.report) - cost_of_recording(after.report) / work.ratio);
  return timing;
}

TotalTiming compare_totals(const Run& before, const Run& after, const Lines& lines, const Work& work,
                           const MeasuredSaving& newest) {
  const auto start_of = [](const MeasuredSaving& timing) {
    return timing.start_up_ends ? describe(*timing.start_up_ends) : "";
  };
  const auto sample = [](const Run& run, Ns time, double ratio) {
    return Sample{.time = static_cast<double>(time) / ratio, .host_share = host_share_of(run.report, time)};
  };
  std::vector<Sample> was{sample(before, newest.before, 1)}, now{sample(after, newest.after, work.ratio)};
  for (const Run& repeat : before.repeats) {
    const MeasuredSaving timing = compare_times(repeat, after, lines, work);
    if (start_of(timing) == start_of(newest)) was.push_back(sample(repeat, timing.before, 1));
  }
  for (const Run& repeat : after.repeats) {
    const MeasuredSaving timing = compare_times(before, repeat, lines, work);
    if (start_of(timing) == start_of(newest)) now.push_back(sample(repeat, timing.after, work.ratio));
  }
  return {estimate_change(was, now), was.size(), now.size()};
}

}  // namespace memtoll::diff
