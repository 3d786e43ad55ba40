// How much work two runs did, in all and in one step.
#pragma once
#include <array>
#include <cstdint>
#include <optional>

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

// How the steps of two loops correspond.
struct StepWork {
  double ratio = 1;  // One step of AFTER does the work of this many steps of BEFORE.
  // Set if the steps count as the same although AFTER's launch this many times the kernels.
  std::optional<double> launches;
};

// Both runs must have a loop. Empty if nothing shows how their steps correspond.
std::optional<StepWork> compare_step_work(const Run& before, const Run& after, const Work& whole);

// Whether `earlier` is another run of the same program as `newest`, and can be timed with it.
bool is_repeat_of(const Run& earlier, const Run& newest);

}  // namespace memtoll::diff
