// The output formats of `memtoll check`. docs/reference/check.md describes them.
#pragma once
#include <string>
#include <vector>

#include "analyzer/output/text/report.hpp"
#include "analyzer/pipeline/check/check.hpp"

namespace memtoll::check {

std::string render_text(const Result& result, const TextStyle& style);
std::string render_json(const Result& result);
std::string render_junit(const Result& result);

// Paths are relative to `source_root`. A result without a source file is placed at `anchor`. With `quote`, the
// results hold their source lines.
std::string render_sarif(const Result& result, const std::string& source_root, const std::string& anchor, bool quote);

// Sentences that the formats share.
std::string budget_sentence(const BudgetResult& checked);  // "4.88 GiB is over the budget of 1.00 GiB."
std::vector<std::string> budget_details(const Result& result, const BudgetResult& checked);
std::vector<std::string> remarks(const Result& result);  // Sentences about suppressions, and the notes.

}  // namespace memtoll::check
