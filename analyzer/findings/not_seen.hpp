// Why a part of a report is empty or incomplete.
#pragma once
#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "memtoll/sources.hpp"

namespace memtoll {

enum class Visibility : std::uint8_t { seen, nothing_happened, could_not_see };
constexpr auto words_of(Visibility /*tag*/) { return std::array{"seen", "nothing_happened", "could_not_see"}; }

struct NotSeen {
  std::string what;             // For people, such as "unified-memory faults".
  std::vector<Source> sources;  // The same as `what`, for programs to read.
  Visibility state = Visibility::could_not_see;
  std::string code;  // A stable name for the reason.
  std::string reason;
  std::string next_step;
  std::optional<std::uint64_t> lost;  // The number of lost records, if it is known.

  bool touches(Source source) const { return std::ranges::count(sources, source) > 0; }
};

// The codes that the analyzer itself gives, and that more than one of its parts must recognise.
namespace gap_code {
inline constexpr std::string_view run_failed = "run_failed";
inline constexpr std::string_view unreadable_capture = "unreadable_capture";
inline constexpr std::string_view between_windows = "between_windows";
inline constexpr std::string_view graphs_between_windows = "graphs_between_windows";
inline constexpr std::string_view ranks_missing = "ranks_missing";
inline constexpr std::string_view unknown_memory_kind = "unknown_memory_kind";
inline constexpr std::string_view unpriced_sites = "unpriced_sites";
}  // namespace gap_code

}  // namespace memtoll
