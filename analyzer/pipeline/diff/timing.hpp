// Times two runs against each other as a whole.
#pragma once
#include <cstddef>
#include <optional>

#include "analyzer/pipeline/diff/change.hpp"
#include "analyzer/pipeline/diff/lines.hpp"
#include "analyzer/pipeline/diff/work.hpp"

namespace memtoll::diff {

struct MeasuredSaving {
  Ns before = 0;  // The length of the timed span in each run.
  Ns after = 0;
  std::optional<Site> start_up_ends;  // The span starts after this call of BEFORE. If unset, at the first event.
  Ns saving = 0;                      // Scaled to BEFORE's amount of work. Negative if AFTER is slower.
  Ns recorder = 0;                    // Up to this much of `saving` may be recording overhead. It can be negative too.
};

MeasuredSaving compare_times(const Run& before, const Run& after, const Lines& lines, const Work& work);

struct TotalTiming {
  Change change;
  std::size_t runs_before = 0;  // A repeat counts only if its start-up ends where the newest run's does.
  std::size_t runs_after = 0;
};

// `newest` is what compare_times() gave. This adds each side's repeats.
TotalTiming compare_totals(const Run& before, const Run& after, const Lines& lines, const Work& work,
                           const MeasuredSaving& newest);

}  // namespace memtoll::diff
