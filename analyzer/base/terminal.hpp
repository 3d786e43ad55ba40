// Fitting text that has a fixed form in a pipe to a terminal.
#pragma once
#include <cstddef>
#include <string>
#include <string_view>

namespace memtoll {

// Of the terminal behind a descriptor, or COLUMNS if that is set too. 0 if it is no terminal.
std::size_t terminal_width(int descriptor);

// One printable line: `lead`, then `text`. Unless `width` is 0, it is wrapped under the text's start.
std::string wrapped(std::string_view lead, std::string_view text, std::size_t width);

// Wraps the paragraphs and list items of Markdown anew. Code stays as it is, and so does all if `width` is 0.
std::string rewrapped(std::string_view markdown, std::size_t width);

}  // namespace memtoll
