// Finds private text by its pattern alone: paths, URLs and addresses.
#pragma once
#include <string>
#include <string_view>

namespace memtoll::redact {

inline constexpr std::string_view kPath = "<path>";
inline constexpr std::string_view kBreaks = " \t\r\n\"'`()[]{}<>,;=|";  // A path is taken to end at these.

// Whether the name ends as that of a source file or a library does.
bool is_code_file(std::string_view path);

bool has_url(std::string_view text);

// Hides what looks like a path, a URL, a mail address or an IPv4 address.
std::string hide_shapes(std::string_view text);

}  // namespace memtoll::redact
