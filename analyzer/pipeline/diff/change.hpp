// Estimates by how much a time changed between two sets of runs, with an interval that allows for chance.
#pragma once
#include <vector>

#include "analyzer/findings/report.hpp"

namespace memtoll::diff {

// The timing of one run.
struct Sample {
  double time = 0;            // Of one step, or of the whole span. It must be above 0.
  std::vector<double> steps;  // The times that `time` is the mean of, in order and in any unit. Empty for a span.
  double host_share = 1;      // The share of the time whose pace the host sets.
};

// The share of `whole` that the host sets. `whole` is the loop's time, or a span that includes it.
double host_share_of(const Report& report, Ns whole);

struct Change {
  double before = 0;  // The geometric mean of each side's runs.
  double after = 0;
  // AFTER's time over BEFORE's, less 1, and the ends of its 95% interval. Negative is faster.
  double expected = 0;
  double low = 0;
  double high = 0;
  double drift = 0;  // The part of the interval's half width that stands for differences between runs.
};

struct Chance {
  // Runs are assumed to differ as they typically do, until repeats show otherwise. Without this, each side needs at
  // least two samples.
  bool assume_drift = true;
  std::size_t comparisons = 1;  // This many intervals hold all together with 95% confidence.
};

// Each side needs at least one sample.
Change estimate_change(const std::vector<Sample>& before, const std::vector<Sample>& after, const Chance& chance = {});

}  // namespace memtoll::diff
