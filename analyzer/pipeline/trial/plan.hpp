// Decides which settings to try, and in which order to run them.
#pragma once
#include <string>
#include <vector>

#include "analyzer/pipeline/trial/trial.hpp"

namespace memtoll::trial {

// What a trial needs to know of a finding.
struct Clue {
  std::string finding;                // Such as "pin-churn at train.py:88".
  std::vector<std::string> settings;  // The names of those that fit it.
};

std::vector<Clue> clues_in(const Report& report);

// Where the command will run.
struct Surroundings {
  Variables environment;
  int glibc_minor = 0;  // N of glibc 2.N, or 0 with another C library.
};

// Adds a candidate for each setting that a clue names, or the reason why it cannot be tried. If `together`, all of
// them make one candidate.
void pick_settings(const std::vector<Clue>& clues, const Surroundings& surroundings, bool together, Trial& trial);

// The same for the user's own NAME=VALUE words. Throws UserError for one that cannot be tried.
void take_own_settings(const std::vector<std::string>& assignments, const Variables& environment, bool together,
                       Trial& trial);

// The order of one round, in which 0 is the baseline and N the Nth candidate. Each second round mirrors the one before
// it, so that a steady drift cancels, and each pair of rounds starts one place further on.
std::vector<std::size_t> order_of_round(std::size_t round, std::size_t candidates);

}  // namespace memtoll::trial
