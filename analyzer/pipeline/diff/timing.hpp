// How much faster the second run really was.
#pragma once
#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "analyzer/pipeline/diff/lines.hpp"
#include "analyzer/pipeline/diff/run.hpp"

namespace memtoll::diff {

// What the amount of work in each run was measured by.
enum class WorkMeasure : std::uint8_t { none, given, kernels, bytes };
constexpr auto words_of(WorkMeasure /*tag*/) { return std::array{"none", "given", "kernels", "bytes"}; }

struct Work {
  double ratio = 1;  // AFTER's over BEFORE's.
  WorkMeasure measure = WorkMeasure::none;
};

Work compare_work(const Run& before, const Run& after);

struct MeasuredSaving {
  Ns before = 0;  // The length of the timed span in each run.
  Ns after = 0;
  std::optional<Site> start_up_ends;  // The span starts after this call of BEFORE. If unset, at the first event.
  Ns saving = 0;                      // Scaled to BEFORE's amount of work. Negative if AFTER is slower.
  Ns recorder = 0;                    // Up to this much of `saving` may be recording overhead. It can be negative too.
};

MeasuredSaving compare_times(const Run& before, const Run& after, const Lines& lines, const Work& work);

}  // namespace memtoll::diff
