// The forms of a check's result. docs/check.md describes them.
#pragma once
#include <string>
#include <vector>

#include "analyzer/output/text/report.hpp"
#include "analyzer/pipeline/check/check.hpp"

namespace memtoll::check {

std::string render_text(const Result& result, const TextStyle& style);
std::string render_json(const Result& result);
std::string render_junit(const Result& result);

// Paths in it are relative to `source_root`. What has no source file is put at `anchor`.
std::string render_sarif(const Result& result, const std::string& source_root, const std::string& anchor);

// Sentences that the forms share.
std::string budget_sentence(const BudgetResult& held);  // "4.88 GiB is over the budget of 1.00 GiB."
std::vector<std::string> budget_details(const Result& result, const BudgetResult& held);
std::vector<std::string> remarks(const Result& result);  // On suppressions, and the notes.

}  // namespace memtoll::check
