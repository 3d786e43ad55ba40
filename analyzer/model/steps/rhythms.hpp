// Finds the sets of calls that repeat together, and how they nest.
#pragma once
#include <cstdint>
#include <span>
#include <vector>

#include "analyzer/model/steps/sequence.hpp"

namespace memtoll::steps {

// Fewer repetitions than this are no loop, unless a profiler has marked them as steps.
inline constexpr std::uint64_t kFewestSteps = 4;

// Signatures that occur equally often over the same stretch. They are the calls that one loop makes once in each step.
// The recurrence is that of the anchor.
struct Rhythm : Recurrence {
  SignatureId anchor = 0;            // The member that counts the steps. It comes late in a step.
  std::vector<SignatureId> members;  // Without pairs.
  bool involves_host = false;        // A member copies to or from the host, or waits.
};

// All rhythms that are more than chance, those that hold most of the process's work first.
std::vector<Rhythm> find_rhythms(const Sequence& sequence);

// The outermost loop that holds the work of `rhythm`, which may be that rhythm itself. Logging or evaluation after
// every so many steps makes no outer loop.
const Rhythm& outermost_around(const Sequence& sequence, std::span<const Rhythm> all, const Rhythm& rhythm);

// The loop that holds most of the work inside these entries and has at least this many steps. Null if there is none.
const Rhythm* main_rhythm_within(std::span<const Rhythm> all, const Recurrence& outer, double fewest_steps);

}  // namespace memtoll::steps
