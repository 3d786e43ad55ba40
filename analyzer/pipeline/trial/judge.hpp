// Compares the runs with each setting against those without.
#pragma once
#include "analyzer/pipeline/trial/trial.hpp"

namespace memtoll::trial {

inline constexpr std::size_t kFewestRounds = 2;  // One run says nothing about chance.

// Drops the runs of an unfinished round, and fills in the changes, the verdicts and the best candidate.
void judge(Trial& trial);

}  // namespace memtoll::trial
