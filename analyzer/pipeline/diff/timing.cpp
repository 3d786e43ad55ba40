#include "analyzer/pipeline/diff/timing.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/model/replay/overhead.hpp"

namespace memtoll::diff {
namespace {

constexpr double kSameWork = 0.02;
constexpr double kSameKernel = 1.25;     // Launches that differ more in length do different amounts of work.
constexpr std::size_t kMostTries = 256;  // The most sites that are tried as the end of the start-up.

struct Launches {
  double count = 0;
  double time = 0;
};

bool is_about_one(double ratio) { return std::abs(ratio - 1) <= kSameWork; }

// Launches by kernel name if both runs have events. A summary has only the total, which gets an empty name.
std::map<std::string, Launches> kernels_of(const Run& run, bool by_name) {
  std::map<std::string, Launches> kernels;
  if (!by_name) {
    kernels[""].count = static_cast<double>(run.report.totals.kernels);
    for (const ProcessSummary& process : run.report.processes) kernels[""].time += static_cast<double>(process.kernels);
    return kernels;
  }
  for (const auto& [key, calls] : run.events->calls) {
    if (calls.kernel.empty()) continue;
    kernels[calls.kernel].count += static_cast<double>(calls.count);
    kernels[calls.kernel].time += static_cast<double>(calls.gpu);
  }
  return kernels;
}

// AFTER's launch count over BEFORE's, if kernels that make up more than half of the kernel time agree on it.
std::optional<double> ratio_by_kernels(const Run& before, const Run& after) {
  const bool by_name = before.events && after.events;
  std::map<std::string, Launches> later = kernels_of(after, by_name);
  std::vector<std::pair<double, double>> votes;  // A ratio, and its weight.
  double total = 0;
  for (const auto& [name, was] : kernels_of(before, by_name)) {
    const Launches& now = later[name];
    total += was.time;
    if (was.count == 0 || now.count == 0) continue;
    const double ratio = now.count / was.count, each = share(now.time / now.count, was.time / was.count);
    if (is_about_one(ratio) || (each < kSameKernel && each > 1 / kSameKernel)) votes.emplace_back(ratio, was.time);
  }
  // A few launches beside a long run of copies say nothing of its length.
  constexpr double kLeastKernelShare = 0.01;
  if (total < kLeastKernelShare * static_cast<double>(before.active)) return std::nullopt;
  std::ranges::sort(votes);
  double agreeing = 0;
  for (auto first = votes.begin(), last = first; last != votes.end(); ++last) {
    for (; last->first > first->first * (1 + 2 * kSameWork); ++first) agreeing -= first->second;
    agreeing += last->second;
    if (agreeing > total / 2) return last->first;
  }
  return std::nullopt;
}

double bytes_across_link(const Totals& totals) {
  double bytes = static_cast<double>(totals.um.htod_bytes.value_or(0) + totals.um.dtoh_bytes.value_or(0));
  for (const Direction way : {Direction::htod, Direction::dtoh}) {
    bytes += static_cast<double>(totals.by_direction[static_cast<std::size_t>(way)].bytes);
  }
  return bytes;
}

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
    const Overhead overhead = overhead_of(group);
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

Work compare_work(const Run& before, const Run& after) {
  if (const std::optional<double> ratio = ratio_by_kernels(before, after)) {
    // More ranks do more work in the same time.
    const double each = *ratio * share(static_cast<double>(std::max<std::uint64_t>(before.report.ranks, 1)),
                                       static_cast<double>(std::max<std::uint64_t>(after.report.ranks, 1)));
    return {is_about_one(each) ? 1 : each, WorkMeasure::kernels};
  }
  // Copying fewer bytes may be the fix itself, so only equal totals say anything about the amount of work.
  const double bytes = share(bytes_across_link(after.report.totals), bytes_across_link(before.report.totals));
  return {1, is_about_one(bytes) ? WorkMeasure::bytes : WorkMeasure::none};
}

MeasuredSaving compare_times(const Run& before, const Run& after, const Lines& lines, const Work& work) {
  MeasuredSaving timing{.before = before.active, .after = after.active};
  leave_out_start_up(before, after, lines, timing);
  timing.saving = timing.before - to_ns(static_cast<double>(timing.after) / work.ratio);
  timing.recorder = to_ns(cost_of_recording(before.report) - cost_of_recording(after.report) / work.ratio);
  return timing;
}

}  // namespace memtoll::diff
