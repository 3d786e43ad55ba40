#pragma once
#include <string>

#include "analyzer/pipeline/coverage/merge.hpp"
#include "analyzer/pipeline/merge/merged_findings.hpp"

namespace memtoll {

// Merges the reports on any number of processes into one, which does not depend on their order. Its memory grows with
// the distinct findings and hosts only.
class ReportBuilder {
 public:
  void add(Trace& trace);
  void add(Report one);  // The report on one process.
  void note(std::string text) { report_.notes.push_back(std::move(text)); }
  void note_unreadable(std::string sentence) { unreadable_.push_back(std::move(sentence)); }  // As in Inputs.
  Report finish();

 private:
  Report report_;
  MergedCoverage coverage_;
  MergedFindings findings_;
  Clocks clocks_;
  Spool<JobProcess> members_{kPendingItems};
  std::int64_t job_size_ = 0;
  std::vector<std::string> unreadable_;
};

}  // namespace memtoll
