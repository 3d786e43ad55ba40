// The HTML report: one file that loads nothing.
#pragma once
#include <string>

#include "analyzer/output/html/chart_selection.hpp"
#include "analyzer/output/html/data.hpp"
#include "analyzer/output/source/sources.hpp"

namespace memtoll::html {

// Throws UserError if memtoll was built without the chart library.
void require_chart_library();

// The page is under 5 MB, whatever the input.
std::string render(const Report& report, const ChartSelection& selection, Sources& sources,
                   const TextFilter& text_filter);

}  // namespace memtoll::html
