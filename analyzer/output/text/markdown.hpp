#pragma once
#include <string>
#include <string_view>

#include "analyzer/findings/report.hpp"

namespace memtoll {

// For GitHub and Discourse: CommonMark with tables.
std::string render_markdown(const Report& report);

// One line that shows as `text` does, and makes no markup, link, mention or emoji. It may stand in a table's cell.
std::string inert_markdown(std::string_view text);

}  // namespace memtoll
