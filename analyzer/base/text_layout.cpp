#include "analyzer/base/text_layout.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "analyzer/base/text.hpp"

namespace memtoll {
namespace {

constexpr std::size_t kWidest = 120;

std::size_t columns_of(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80; });
}

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

TextStyle style_for(int descriptor) {
  TextStyle style;
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) style.width = size.ws_col;
  if (const auto chosen = std::strtoul(environment("COLUMNS").data(), nullptr, 10); chosen > 0) style.width = chosen;
  style.width = std::clamp(style.width, kNarrowest, kWidest);
  style.colour = isatty(descriptor) != 0 && environment("NO_COLOR").empty() && environment("TERM") != "dumb";
  return style;
}

void TextLayout::paragraph(std::string_view lead, std::string_view text) {
  if (text.empty()) return;
  const std::string clean = printable(text);
  text_ += lead;
  std::size_t column = lead.size();
  for (std::size_t at = 0, end = 0; at < clean.size(); at = end) {
    const std::size_t begin = clean.find_first_not_of(' ', at);
    if (begin == std::string::npos) break;
    end = std::min(clean.find(' ', begin), clean.size());
    std::string_view piece = std::string_view(clean).substr(at, end - at);
    if (column > lead.size() && column + columns_of(piece) > style_.width) {
      text_ += '\n' + std::string(lead.size(), ' ');
      column = lead.size();
      piece.remove_prefix(begin - at);
    }
    text_ += piece;
    column += columns_of(piece);
  }
  text_ += '\n';
}

void TextLayout::heading(std::string_view lead, std::string_view text) {
  if (style_.colour) text_ += "\x1b[1m";
  paragraph(lead, text);
  if (style_.colour) text_.insert(text_.size() - 1, "\x1b[0m");
}

void TextLayout::table(std::size_t indent, const Table& table) {
  if (table.rows.empty()) return;
  std::vector<std::vector<std::string>> rows{table.columns};
  rows.insert(rows.end(), table.rows.begin(), table.rows.end());
  std::vector<std::size_t> widths;
  for (auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t at = 0; at < row.size(); ++at) widths[at] = std::max(widths[at], columns_of(printable(row[at])));
  }
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t at = 0; at < row.size(); ++at) {
      line += row[at] + std::string(widths[at] + 2 - columns_of(printable(row[at])), ' ');
    }
    paragraph(std::string(indent, ' '), line);
  }
}

}  // namespace memtoll
