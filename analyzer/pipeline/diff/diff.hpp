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

  const Finding& latest() const { return after.empty() ? *before.front() : *after.front(); }
  bool is_suspected() const { return latest().suspected && (before.empty() || before.front()->suspected); }
};

enum class Agreement : std::uint8_t { none, below, within, above };
constexpr auto words_of(Agreement /*tag*/) { return std::array{"none", "below", "within", "above"}; }

// Holds pointers into the runs, which must outlive it.
struct Diff {
  const Run* before = nullptr;
  const Run* after = nullptr;
  std::string doubt;                   // Why it cannot be told whether AFTER is better. Empty if it can.
  std::vector<FindingChange> changes;  // By DiffStatus, then by rank. Suspected findings come last.
  Work work;
  Saving predicted;
  Ns added = 0;
  std::optional<MeasuredSaving> real;     // Empty if the runs cannot be timed against each other. A note says why.
  Agreement agreement = Agreement::none;  // How the real saving compares with the predicted range.
  bool mostly_start_up = false;           // The timed span holds too much start-up to test the prediction.
  Machines machines;
  std::vector<std::string> notes;
};

// `work_ratio` is AFTER's work over BEFORE's, if the user knows it.
Diff compare_runs(const Run& before, const Run& after, std::optional<double> work_ratio = {});

}  // namespace memtoll::diff
