// Lays out paragraphs, headings and tables for a terminal.
#pragma once
#include <string>
#include <string_view>

#include "analyzer/base/text.hpp"

namespace memtoll {

inline constexpr std::size_t kNarrowest = 40;  // Text is never wrapped to fewer columns.

struct TextStyle {
  std::size_t width = 100;
  bool colour = false;
};

// The width and colour that suit the terminal behind a file descriptor, if any. It honours NO_COLOR and COLUMNS.
TextStyle style_for(int descriptor);

// Builds text for a terminal. All input is made printable and wrapped to the style's width.
class TextLayout {
 public:
  explicit TextLayout(const TextStyle& style) : style_(style) {}

  // Lines after the first are indented as far as `lead` reaches.
  void paragraph(std::string_view lead, std::string_view text);
  void heading(std::string_view lead, std::string_view text);
  void table(std::size_t indent, const Table& table);
  void blank_line() { text_ += '\n'; }

  std::string take() { return std::move(text_); }

 private:
  TextStyle style_;
  std::string text_;
};

}  // namespace memtoll
