#include "analyzer/cli/runs.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "analyzer/base/error.hpp"
#include "analyzer/cli/reporting.hpp"
#include "analyzer/findings/not_seen.hpp"
#include "analyzer/pipeline/diff/work.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::cli {
namespace {

// The "Not seen" entries of the unfiltered run. A filter drops a process in which nothing matches, although the reason
// may be that its events were not recorded.
std::vector<NotSeen> unseen_without_filter(const InputOptions& options) {
  if (options.from.empty() && options.to.empty() && options.devices.empty() && options.ranges.empty() &&
      options.phase.empty())
    return {};
  std::vector<NotSeen> entries = read_report({.paths = options.paths, .pids = options.pids}).not_seen;
  if (options.ranges.empty()) return entries;
  for (NotSeen& entry : entries) {  // If NVTX ranges were lost, the filter also drops the events inside them.
    if (std::ranges::count(entry.sources, Source::nvtx) > 0) entry.sources.clear();
  }
  return entries;
}

void require_processes(const InputOptions& options, const Report& report) {
  if (options.pids.empty()) return;
  std::set<std::int64_t> pids;
  for (const ProcessSummary& process : report.processes) pids.insert(process.facts.number(fact::pid).value_or(-1));
  for (const std::string& pid : split(options.pids, ',')) {
    if (!pids.contains(std::stoll(pid)))
      throw UserError("--pid names " + pid + ", but nothing of that process is there.");
  }
}

}  // namespace

diff::Run read_run(const InputOptions& options, const CallsSink& sink) {
  diff::Events events;
  Report report = read_report(options, [&](const Analysis& own) {
    const std::vector<diff::Calls> calls = events.add(own);
    if (sink) sink(calls, own.report.time);
  });
  require_processes(options, report);
  std::vector<NotSeen> unfiltered = unseen_without_filter(options);
  // A rank that a filter leaves out is not missing.
  const auto is_of_ranks = [](const NotSeen& entry) { return entry.code == gap_code::ranks_missing; };
  if (options.filters()) std::erase_if(report.not_seen, is_of_ranks);
  if (!options.pids.empty()) std::erase_if(unfiltered, is_of_ranks);
  std::string name;
  for (const std::string& path : options.paths) name += (name.empty() ? "" : " ") + path;
  return diff::make_run(std::move(name), std::move(report), std::move(events), unfiltered);
}

diff::Run read_with_repeats(InputOptions filters, const std::string& path, const std::string& other_side) {
  // Listed first, so that a run which starts meanwhile cannot make one run count twice.
  const std::vector<std::filesystem::path> runs = runs_in(path);
  filters.paths = {path};
  diff::Run newest = read_run(filters);
  if (runs.size() < 2) return newest;
  newest.runs_in_folder = runs.size();
  std::erase(newest.report.notes, newest_run_note(path, runs));
  for (const std::filesystem::path& folder : std::span(runs).first(runs.size() - 1)) {
    std::error_code ignored;
    const std::filesystem::path other(other_side);
    if (equivalent(folder, other, ignored) || equivalent(folder, other.parent_path(), ignored)) continue;
    filters.paths = {folder.string()};
    try {
      diff::Run earlier = read_run(filters);
      if (diff::is_repeat_of(earlier, newest)) newest.repeats.push_back(std::move(earlier));
    } catch (const UserError& error) {
      newest.report.notes.push_back(std::string("An earlier run was left out: ") + error.what());
    }
  }
  return newest;
}

}  // namespace memtoll::cli
