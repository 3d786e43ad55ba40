// Wraps text when it goes to a terminal. Text that goes to a pipe or a file keeps its lines.
#pragma once
#include <cstddef>
#include <string>
#include <string_view>

namespace memtoll {

// The width of the terminal behind a descriptor, which COLUMNS overrides. Returns 0 if it is not a terminal.
std::size_t terminal_width(int descriptor);

// Returns `lead` and then `text`, made printable. Unless `width` is 0, it is wrapped, and indented as far as `lead`.
std::string wrapped(std::string_view lead, std::string_view text, std::size_t width);

// Wraps the paragraphs and list items of Markdown to `width`, and leaves code as it is. A width of 0 changes nothing.
std::string rewrapped(std::string_view markdown, std::size_t width);

}  // namespace memtoll
