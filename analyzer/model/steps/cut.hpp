// Cuts a sequence of calls into steps.
#pragma once
#include <cstdint>
#include <optional>
#include <vector>

#include "analyzer/model/steps/rhythms.hpp"

namespace memtoll::steps {

// Where the steps of one loop begin, by the host's clock.
struct Cut {
  Spool<Ns> starts{std::size_t{1} << 16};
  Ns end = 0;                     // No call of the loop starts at or after this time.
  Ns host_end = -kMaxTime;        // When the host left the loop, if a range says so.
  std::uint64_t first_entry = 0;  // No call of the loop comes before this entry.
  bool runs_kernels = true;       // If not, the loop only copies.
};

// Empty if the rhythm is no loop of steps, but one pass over data, as when a model's weights are loaded.
std::optional<Cut> cut_by_rhythm(const Sequence& sequence, const Rhythm& rhythm);

}  // namespace memtoll::steps
