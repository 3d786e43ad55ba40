// Merges the reports on any number of processes into one.
#pragma once
#include <optional>
#include <string>
#include <tuple>

#include "analyzer/pipeline/coverage/merge.hpp"
#include "analyzer/pipeline/merge/merged_findings.hpp"

namespace memtoll {

// The result does not depend on the order of the processes. Memory use grows only with the distinct findings and hosts,
// and by a few hundred bytes for each process that runs collectives.
class ReportBuilder {
 public:
  void add(Trace& trace);
  void add(Report one);  // The report on one process.
  void note(std::string text) { report_.notes.push_back(std::move(text)); }
  // One of Inputs::unreadable.
  void note_unreadable(std::string sentence) { unreadable_.push_back(std::move(sentence)); }
  Report finish();

 private:
  using TimeRank = std::tuple<Ns, Ns, std::int64_t, std::int64_t, Ns>;

  Report report_;
  std::optional<TimeRank> time_rank_;  // The report shows the time of the process that ranks highest.
  Ns own_saving_ = 0;                  // What that process would save if it ran alone.
  MergedCoverage coverage_;
  MergedFindings findings_;
  Clocks clocks_;
  Spool<JobProcess> processes_{kPendingItems};
  std::int64_t job_size_ = 0;
  std::int64_t recorded_job_size_ = 0;  // By the agent's captures alone.
  std::vector<std::string> unreadable_;
};

}  // namespace memtoll
