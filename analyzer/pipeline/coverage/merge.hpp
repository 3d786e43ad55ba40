// Merges the coverage of any number of processes. The result does not depend on their order.
#pragma once
#include <map>
#include <set>
#include <string>
#include <tuple>

#include "analyzer/pipeline/coverage/coverage.hpp"

namespace memtoll {

// A source counts as seen if any process saw it, but the entries of processes that could not see it are kept.
class MergedCoverage {
 public:
  void add(Coverage one);
  Coverage finish() const;

 private:
  struct MergedEntry {
    NotSeen entry;  // The wording of one of the processes.
    std::set<Source> sources;
    std::optional<std::uint64_t> lost = 0;
    std::uint64_t processes = 0;
    std::size_t position = 0;  // The entry's earliest position in the list of any process.
  };

  std::array<Visibility, kCountOf<Source>> visibilities_{};
  std::map<std::tuple<std::string, Visibility, bool>, MergedEntry> shared_;
  std::vector<NotSeen> first_entries_;  // Used unchanged if there is only one process.
  std::uint64_t processes_ = 0;
};

}  // namespace memtoll
