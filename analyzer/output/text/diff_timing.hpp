// The head of a comparison's text: the verdict, and the times that it rests on.
#pragma once
#include <string>

#include "analyzer/base/text_layout.hpp"
#include "analyzer/pipeline/diff/diff.hpp"

namespace memtoll::diff {

std::string verdict_line(const Diff& diff);
void draw_timing(TextLayout& layout, const Diff& diff);

}  // namespace memtoll::diff
