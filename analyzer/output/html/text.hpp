// The parts of the page that need no script.
#pragma once
#include <string>

#include "analyzer/findings/report.hpp"
#include "analyzer/output/source/sources.hpp"

namespace memtoll::html {

// Each is bounded in size, and says what it leaves out.
std::string header_of(const Report& report);
// An element with data-card="N" is the Nth finding. Findings that are not worth fixing are numbered after the others.
std::string findings_of(const Report& report, Sources& sources);
std::string not_seen_of(const Report& report);
std::string setup_section_of(const Report& report);

}  // namespace memtoll::html
