// Draws the tables of `memtoll stats` a row at a time, since one may have millions.
#pragma once
#include <array>
#include <functional>
#include <string>
#include <string_view>

#include "analyzer/pipeline/stats/stats.hpp"

namespace memtoll {

enum class StatsFormat : std::uint8_t { text, csv, json, markdown };
constexpr auto words_of(StatsFormat /*tag*/) { return std::array{"text", "csv", "json", "markdown"}; }

using Write = std::function<void(std::string_view)>;

// CSV has no place for notes, so with that format each note goes to `aside` as one line. Text is fitted to `width`,
// unless that is 0.
void render_stats(const tables::Stats& stats, StatsFormat format, const Write& write, const Write& aside,
                  std::size_t width = 0);

}  // namespace memtoll
