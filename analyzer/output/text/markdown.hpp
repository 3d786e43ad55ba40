// The report as Markdown for GitHub and Discourse: CommonMark with tables.
#pragma once
#include <string>
#include <string_view>

#include "analyzer/findings/report.hpp"
#include "analyzer/output/source/source_lines.hpp"

namespace memtoll {

std::string render_markdown(const Report& report, const SourceLines& source = {});

// Returns one line that displays as `text`, and makes no markup, link, mention or emoji. It is safe in a table cell.
std::string inert_markdown(std::string_view text);

}  // namespace memtoll
