// The parts of a report as labelled paragraphs, for the renderers that write markup.
#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/findings/report.hpp"

namespace memtoll {

struct LabelledText {
  std::string label;  // memtoll's own words, which need no escaping.
  std::string text;
};

inline constexpr std::string_view kWhere = "Where";
inline constexpr std::string_view kInside = "Inside";
inline constexpr std::string_view kWhat = "What";

// None of these holds an empty text.
std::vector<std::string> opening_of(const Report& report);  // The sentences after the parts of the time.
std::vector<LabelledText> outline_of(const Finding& finding);
std::vector<LabelledText> setup_of(const ProcessSummary& process);  // The GPUs, their links, the driver and the system.

std::string not_worth_fixing_sentence(const Finding& finding);
// The entries that a reader would not ask about share one line.
std::vector<std::string> not_seen_sentences(const Report& report);

}  // namespace memtoll
