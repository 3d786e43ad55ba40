// The output formats of `memtoll diff`.
#pragma once
#include <string>

#include "analyzer/base/text_layout.hpp"
#include "analyzer/pipeline/diff/diff.hpp"

namespace memtoll::diff {

std::string render_text(const Diff& diff, const TextStyle& style);
std::string render_json(const Diff& diff);  // docs/reference/diff.md describes the fields.

}  // namespace memtoll::diff
