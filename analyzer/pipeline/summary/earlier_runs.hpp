// Finds the summaries that a later run of the same command has made obsolete.
#pragma once
#include <map>
#include <string>

#include "analyzer/pipeline/inputs/file_set.hpp"
#include "analyzer/pipeline/summary/summary.hpp"

namespace memtoll {

// A baseline that was renewed into its old folder holds both runs, and the old findings must not count as known.
class EarlierRuns {
 public:
  explicit EarlierRuns(const FileSet& summaries);

  bool is_outdated(const Summary& summary, const ProcessSummary& process) const;

 private:
  struct Latest {
    Ns start = 0;  // Since 1970.
    std::string batch;
  };
  std::map<std::string, Latest> latest_;  // By command and rank.
};

}  // namespace memtoll
