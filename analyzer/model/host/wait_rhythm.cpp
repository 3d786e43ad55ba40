#include "analyzer/model/host/wait_rhythm.hpp"

#include <cmath>
#include <utility>

#include "analyzer/base/arithmetic.hpp"

namespace memtoll {
namespace {

constexpr std::uint64_t kPeriodsInARun = 8;
constexpr std::uint64_t kFewestRuns = 4;
// A run of independent periods varies 2.8 times as much as one period, and a run of a timer's just as much.
constexpr double kMostDrift = 1.7;

}  // namespace

void WaitRhythm::Changes::add(Ns value) {
  if (count++ > 0) sum += std::abs(static_cast<double>(value - last));
  last = value;
}

double WaitRhythm::Changes::mean() const { return share(sum, static_cast<double>(count) - 1); }

void WaitRhythm::add(Ns length, Ns period) {
  lengths_.add(length);
  periods_.add(period);
  accumulate(run_, period);
  if (periods_.count % kPeriodsInARun == 0) runs_.add(std::exchange(run_, 0));
}

bool WaitRhythm::does_not_drift() const { return runs_.mean() <= kMostDrift * periods_.mean(); }

bool WaitRhythm::is_timer() const {
  if (2 * periods_.mean() < lengths_.mean()) return true;
  return !has_fixed_length() && runs_.count >= kFewestRuns && periods_.mean() > 0 && does_not_drift();
}

bool WaitRhythm::may_be_timer() const {
  return is_timer() || (!has_fixed_length() && (runs_.count < kFewestRuns || does_not_drift()));
}

bool WaitRhythm::has_fixed_length() const { return 2 * lengths_.mean() < periods_.mean(); }

}  // namespace memtoll
