// The output formats of `memtoll try`.
#pragma once
#include <string>

#include "analyzer/base/text_layout.hpp"
#include "analyzer/pipeline/trial/trial.hpp"

namespace memtoll::trial {

std::string render_text(const Trial& trial, const TextStyle& style);
std::string render_json(const Trial& trial);  // docs/reference/try.md describes the fields.

}  // namespace memtoll::trial
