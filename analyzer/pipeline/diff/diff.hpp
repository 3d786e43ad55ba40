// A finished comparison of two runs.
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
  Gaps gaps;           // Of the run that does not report it, where that is why.
  bool worse = false;  // It costs more than BEFORE's range allows for.
  bool cured = false;  // Its first cause is gone, and what another rule finds there is smaller.
  Saving predicted;    // What BEFORE's report promised for this much of a fix.
  Ns added = 0;        // What it costs more than before. These two are for as much work as BEFORE did.

  const Finding& latest() const { return after.empty() ? *before.front() : *after.front(); }
  bool is_guess() const { return latest().suspected && (before.empty() || before.front()->suspected); }
};

enum class Agreement : std::uint8_t { none, below, within, above };
constexpr auto words_of(Agreement /*tag*/) { return std::array{"none", "below", "within", "above"}; }

// It points into the runs.
struct Diff {
  const Run* before = nullptr;
  const Run* after = nullptr;
  std::string doubt;                   // Why it cannot be told whether AFTER is better. Empty if it can.
  std::vector<FindingChange> changes;  // In the order of DiffStatus, then of rank. Guesses come last.
  Work work;
  Saving predicted;
  Ns added = 0;
  std::optional<MeasuredSaving> real;     // Empty if the runs cannot be timed against each other. A note says why.
  Agreement agreement = Agreement::none;  // Of the real saving with the predicted range.
  bool drowned = false;  // The timed stretch holds so much start-up that it cannot test the prediction.
  Machines machines;
  std::vector<std::string> notes;
};

// `work_ratio` is AFTER's work over BEFORE's, if the user knows it.
Diff compare_runs(const Run& before, const Run& after, std::optional<double> work_ratio = {});

}  // namespace memtoll::diff
