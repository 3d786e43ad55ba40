// Makes text from a capture safe to put in HTML.
#pragma once
#include <cstddef>
#include <string>
#include <string_view>

namespace memtoll::html {

// Printable, and cut to about `most` bytes with an ellipsis.
std::string clipped(std::string_view text, std::size_t most);

// For an element's text or a quoted attribute.
std::string escaped(std::string_view text, std::size_t most = 4000);

// The same, with what stands between backticks set as code.
std::string prose(std::string_view text);

}  // namespace memtoll::html
