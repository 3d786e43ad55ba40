// The report as text for a terminal.
#pragma once
#include <string>

#include "analyzer/base/page.hpp"
#include "analyzer/findings/report.hpp"

namespace memtoll {

std::string render_text(const Report& report, const TextStyle& style = {});

}  // namespace memtoll
