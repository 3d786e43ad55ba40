// The report as text for a terminal.
#pragma once
#include <string>

#include "analyzer/base/text_layout.hpp"
#include "analyzer/findings/report.hpp"
#include "analyzer/output/source/source_lines.hpp"

namespace memtoll {

std::string render_text(const Report& report, const TextStyle& style = {}, const SourceLines& source = {});

}  // namespace memtoll
