// Codes of "Not seen" entries that the analyzer itself makes, and that more than one of its parts must recognise.
#pragma once
#include <string_view>

namespace memtoll::gap {

inline constexpr std::string_view run_failed = "run_failed";
inline constexpr std::string_view unreadable_capture = "unreadable_capture";
inline constexpr std::string_view ranks_missing = "ranks_missing";
inline constexpr std::string_view unknown_memory_kind = "unknown_memory_kind";
inline constexpr std::string_view unpriced_sites = "unpriced_sites";
inline constexpr std::string_view filtered_out = "filtered_out";

}  // namespace memtoll::gap
