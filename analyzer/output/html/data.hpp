// Encodes the charts' data for the page's script.
#pragma once
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/output/html/chart_data.hpp"

namespace memtoll::html {

// Every text from a capture passes through this filter, which may redact it.
using TextFilter = std::function<std::string(std::string_view)>;

// The JSON that page/data.js reads, with as much detail as fits in `room` bytes. It holds no "<", so it can stand
// in a script element.
std::string chart_data(const std::vector<ChartData>& chart_data, const TextFilter& text_filter, std::size_t room);

}  // namespace memtoll::html
