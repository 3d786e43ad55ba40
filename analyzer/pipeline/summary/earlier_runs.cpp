#include "analyzer/pipeline/summary/earlier_runs.hpp"

#include "analyzer/pipeline/merge/ranks.hpp"
#include "memtoll/facts.hpp"

namespace memtoll {
namespace {

std::string key_of(const ProcessSummary& process) {
  return process.facts.text(fact::command) + '\n' + process.facts.text(fact::rank);
}

// A summary without a batch is from an older release. The folder of its capture then stands for its run.
std::string batch_of(const Summary& summary, const ProcessSummary& process) {
  return summary.batch.empty() ? std::filesystem::path(process.path).parent_path().string() : summary.batch;
}

}  // namespace

EarlierRuns::EarlierRuns(const FileSet& summaries) {
  summaries.for_each([&](const std::filesystem::path& file) {
    const Summary summary = load_summary(file);
    for (const Report& one : summary.processes) {
      const ProcessSummary process = one.processes.front();
      if (!process.facts.number(fact::time_origin_ns)) continue;
      const Ns start = origin_of(process.facts) + process.lifetime.start;
      Latest& latest = latest_[key_of(process)];
      if (start > latest.start) latest = {start, batch_of(summary, process)};
    }
  });
}

// The processes of one run can follow each other too, but they were summarized together.
bool EarlierRuns::is_outdated(const Summary& summary, const ProcessSummary& process) const {
  const auto latest = latest_.find(key_of(process));
  return latest != latest_.end() && process.facts.number(fact::time_origin_ns) &&
         latest->second.batch != batch_of(summary, process) &&
         latest->second.start >= origin_of(process.facts) + process.lifetime.end;
}

}  // namespace memtoll
