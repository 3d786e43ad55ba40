// Sentences that every renderer of a report shares.
#pragma once
#include <string>
#include <string_view>

#include "analyzer/findings/report.hpp"

namespace memtoll {

std::string program_name(const ProcessSummary& process);  // Empty if the capture does not say.
std::string verdict_sentence(const Report& report);       // "train.py ran 12.4 s. About 4.1 s of that can be won back."
std::string totals_sentence(const Report& report);        // What was seen, and on which GPU.
std::string saving_phrase(const Finding& finding);        // "saves ~17 ms a step (15 ms to 19 ms), 21%"
std::string own_line_phrase(const Finding& finding);      // "train.py:88 in snapshot, through cpu()"
std::string library_line_phrase(const Site& site);        // "peft/utils.py:9 in merge, through item()", or empty.
std::string where_phrase(const Finding& finding);         // Both of those in one phrase.
std::string callers_phrase(const Site& site);             // The user's frames above the site.
std::string other_sites_phrase(const Finding& finding);   // Without the pooled ones.
std::vector<std::string> pooled_places_phrases(const Finding& finding);  // "62% at train.py:88, through item()"
std::string not_seen_sentence(const NotSeen& entry);

std::string range_of(const Saving& saving, std::string_view unit = {});  // "~3.06 ms a step (2.17 ms to 3.70 ms)"

// These are empty where they have nothing to say.
std::string when_phrase(const Finding& finding);      // "once, after the loop"
std::string process_phrase(const ProcessId& who);     // "rank 3", else "process 4711"
std::string spread_sentence(const Finding& finding);  // The least, median and most over the processes.
std::string failed_calls_sentence(const Report& report);
std::string straggler_sentence(const Report& report);  // Which rank holds the others up and why, or that none does.

}  // namespace memtoll
