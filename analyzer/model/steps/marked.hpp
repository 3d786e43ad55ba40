// Steps that the program has marked itself, with ProfilerStep or with NVTX ranges.
#pragma once
#include <cstdint>
#include <string>
#include <vector>

#include "analyzer/model/steps/cut.hpp"

namespace memtoll::steps {

// The ranges whose names are the same but for their digits. Of those that overlap, only the first counts.
struct RepeatedRange {
  std::string name;  // In lower case, without digits.
  std::uint64_t count = 0;
  Interval span;
  Ns covered = 0;

  bool is_profiler_step() const { return name == "profilerstep#"; }
  bool is_named_as_step() const {
    return name.find("step") != std::string::npos || name.find("iter") != std::string::npos;
  }
};

// Those with the fewest ranges come first.
std::vector<RepeatedRange> repeated_ranges(const Trace& trace);

Cut cut_by_ranges(const Trace& trace, const RepeatedRange& ranges);

}  // namespace memtoll::steps
