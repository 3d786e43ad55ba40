#pragma once
#include <map>
#include <set>
#include <string>
#include <tuple>

#include "analyzer/pipeline/coverage/coverage.hpp"

namespace memtoll {

// One answer for any number of processes, whatever their order. What one saw is seen, but what another could not see
// is still said.
class MergedCoverage {
 public:
  void add(Coverage one);
  Coverage finish() const;

 private:
  struct Shared {
    NotSeen entry;  // As one process words it.
    std::set<Source> sources;
    std::optional<std::uint64_t> lost = 0;
    std::uint64_t processes = 0;
    std::size_t place = 0;  // The earliest that it has in the list of any process.
  };

  std::array<Visibility, kCountOf<Source>> visibilities_{};
  std::map<std::tuple<std::string, Visibility, bool>, Shared> shared_;
  std::vector<NotSeen> firsts_;  // The first process's entries, which stand as they are if it stays alone.
  std::uint64_t processes_ = 0;
};

}  // namespace memtoll
