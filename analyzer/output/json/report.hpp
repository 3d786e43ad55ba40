#pragma once
#include <functional>
#include <string>
#include <string_view>

#include "analyzer/findings/report.hpp"

namespace memtoll {

// docs/report-json.md describes the fields. Later versions add fields and remove none.
// It comes in pieces, so that a report on any number of processes takes no more memory.
void write_json(const Report& report, const std::function<void(std::string_view)>& write);

}  // namespace memtoll
