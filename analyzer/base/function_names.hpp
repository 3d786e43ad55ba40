// Helpers that match and shorten the function names in call stacks.
#pragma once
#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>

namespace memtoll {

using Patterns = std::initializer_list<std::string_view>;

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

inline bool contains_any(std::string_view text, Patterns parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}

inline bool starts_with_any(std::string_view text, Patterns starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return text.starts_with(start); });
}

// Whether the text is the prefix and then a capital, as in cudaMemcpy.
inline bool starts_word_after(std::string_view text, std::string_view prefix) {
  return text.size() > prefix.size() && text.starts_with(prefix) && text[prefix.size()] >= 'A' &&
         text[prefix.size()] <= 'Z';
}

// A demangled name without return type, parameters and template arguments: "void io::load<float>(int) const" gives
// "io::load", and "main::{lambda()#1}::operator()() const" gives "main::lambda".
std::string short_name(std::string_view function);

}  // namespace memtoll
