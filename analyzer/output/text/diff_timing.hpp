// The head of a comparison's text: the verdict, and the times that it rests on.
#pragma once
#include <string>
#include <string_view>

#include "analyzer/base/text_layout.hpp"
#include "analyzer/pipeline/diff/diff.hpp"

namespace memtoll::diff {

std::string range_of(const Saving& saving, std::string_view unit = {});  // "~3.06 ms a step (2.17 ms to 3.70 ms)"

std::string verdict_line(const Diff& diff);
void draw_timing(TextLayout& layout, const Diff& diff);

}  // namespace memtoll::diff
