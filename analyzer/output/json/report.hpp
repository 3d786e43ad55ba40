// The report as JSON. docs/reference/report-json.md describes the fields. Later versions add fields and remove none.
#pragma once
#include <functional>
#include <string>
#include <string_view>

#include "analyzer/findings/report.hpp"

namespace memtoll {

// Writes piece by piece, so that memory use does not grow with the number of processes.
void write_json(const Report& report, const std::function<void(std::string_view)>& write);

}  // namespace memtoll
