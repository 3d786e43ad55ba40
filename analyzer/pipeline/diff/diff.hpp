// Compares two runs for `memtoll diff`: what became of each finding, and how much time was really saved.
#pragma once
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/pipeline/diff/gaps.hpp"
#include "analyzer/pipeline/diff/machines.hpp"
#include "analyzer/pipeline/diff/match.hpp"
#include "analyzer/pipeline/diff/steps.hpp"
#include "analyzer/pipeline/diff/timing.hpp"

namespace memtoll::diff {

enum class DiffStatus : std::uint8_t { fixed, shrank, changed_rule, remains, grew, appeared, could_not_tell };
constexpr auto words_of(DiffStatus /*tag*/) {
  return std::array{"fixed", "shrank", "changed_rule", "remains", "grew", "new", "could_not_tell"};
}

struct FindingChange : Match {
  DiffStatus status = DiffStatus::remains;
  Gaps gaps;                 // Gaps in the recording that may explain why a run does not report the finding.
  bool worse = false;        // It costs more than the top of BEFORE's predicted range.
  bool cause_fixed = false;  // The original cause is gone, and another rule reports a smaller finding at the same site.
  Saving predicted;          // The part of BEFORE's predicted saving that this change should have won.
  Ns added = 0;              // Its extra cost in AFTER. This and `predicted` are scaled to BEFORE's amount of work.
  Saving step_predicted;     // The same two for one step of BEFORE.
  Ns step_added = 0;

  const Finding& latest() const { return after.empty() ? *before.front() : *after.front(); }
  bool is_suspected() const { return latest().suspected && (before.empty() || before.front()->suspected); }
};

enum class Agreement : std::uint8_t { none, below, within, above };
constexpr auto words_of(Agreement /*tag*/) { return std::array{"none", "below", "within", "above"}; }

enum class Verdict : std::uint8_t { faster, slower, same, could_not_tell };
constexpr auto words_of(Verdict /*tag*/) { return std::array{"faster", "slower", "same", "could_not_tell"}; }

// The figures for one step of BEFORE.
struct StepDiff : StepTiming {
  Saving predicted;
  Ns added = 0;
  Saving real;      // With the ends of its interval. Negative if AFTER is slower.
  Ns recorder = 0;  // As in MeasuredSaving.
  Agreement agreement = Agreement::none;
};

// Holds pointers into the runs, which must outlive it.
struct Diff {
  const Run* before = nullptr;
  const Run* after = nullptr;
  Verdict verdict = Verdict::could_not_tell;
  // What the runs lack for a verdict. If this is empty and there is no verdict, the interval is too wide.
  std::string doubt;
  std::optional<Change> change;  // Of one step if `steps` is set, and else of the total time.
  std::size_t runs_before = 0;   // How many runs `change` rests on.
  std::size_t runs_after = 0;
  std::optional<StepDiff> steps;       // Set if both runs have loops that correspond, and can be timed.
  std::vector<FindingChange> changes;  // By DiffStatus, then by rank. Suspected findings come last.
  Work work;
  Saving predicted;
  Ns added = 0;
  // Of the two newest runs as a whole. Empty if they cannot be timed against each other. A note says why.
  std::optional<MeasuredSaving> real;
  Agreement agreement = Agreement::none;  // How that saving compares with the predicted range.
  bool mostly_start_up = false;           // The timed span holds too much start-up to test the prediction.
  Machines machines;
  std::vector<std::string> notes;
};

// `work_ratio` is AFTER's work over BEFORE's, if the user knows it.
Diff compare_runs(const Run& before, const Run& after, std::optional<double> work_ratio = {});

}  // namespace memtoll::diff
