// Where the time went, in words that every renderer of a report shares.
#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/findings/report.hpp"

namespace memtoll {

struct TimeRow {
  TimePart part = TimePart::kernels;
  std::string_view label;
  Ns time = 0;  // In the mean step, or in all CUDA activity where there is no loop.
  double share = 0;
};

std::string_view label_of(TimePart part);

// The rows add up. There are none if nothing was timed.
std::vector<TimeRow> time_rows(const Report& report);
Table time_table(const Report& report);

std::string steps_phrase(const Loop& loop);  // "65 steps of 80.1 ms"

// These are empty where they have nothing to say.
std::string limit_sentence(const Report& report);                   // What limits the program, and the loop's nesting.
std::vector<std::string> large_cost_sentences(const TimeUse& use);  // Also the lengths of start-up and teardown.

}  // namespace memtoll
