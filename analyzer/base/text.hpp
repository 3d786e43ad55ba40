// Formats numbers and names for a report.
#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "memtoll/events.hpp"

namespace memtoll {

// A small table whose cells are already formatted.
struct Table {
  std::vector<std::string> columns;
  std::vector<std::vector<std::string>> rows;
};

std::string format_duration(Ns duration);        // "3.41 s", "17.0 ms"
std::string time_or_zero(Ns time);               // The same, but "0" for no time.
std::string format_bytes(std::uint64_t bytes);   // "256 B", "12.5 GiB"
std::string format_rate(double bytes_a_second);  // "51.2 GB/s"
std::string format_count(std::uint64_t count);   // "12,345"
std::string format_percent(double fraction);     // "37%"

// "1 copy", "2,500 copies". The plural defaults to the singular with an "s".
std::string counted(std::uint64_t count, std::string_view singular, std::string_view plural = {});

// Returns valid UTF-8 that cannot control a terminal: control characters, direction overrides and invalid bytes become
// escapes such as \x1b.
std::string printable(std::string_view text);

// A C++ symbol as its source spells it. Any other name comes back as it is.
std::string demangle(const std::string& symbol);

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

// The part after the last slash or backslash.
std::string_view base_name(std::string_view path);

}  // namespace memtoll
