#include "analyzer/output/html/markup.hpp"

#include "analyzer/base/text.hpp"

namespace memtoll::html {

std::string clipped(std::string_view text, std::size_t most) {
  std::string clean = printable(text.substr(0, most + 4));
  if (clean.size() <= most) return clean;
  while (most > 0 && (static_cast<unsigned char>(clean[most]) & 0xC0U) == 0x80) --most;
  return clean.substr(0, most) + "…";
}

std::string escaped(std::string_view text, std::size_t most) {
  constexpr std::string_view kSpecial = "&<>\"'";
  constexpr std::string_view kEntities[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"};
  std::string result;
  for (const char& letter : clipped(text, most)) {
    const std::size_t special = kSpecial.find(letter);
    result += special == std::string_view::npos ? std::string_view(&letter, 1) : kEntities[special];
  }
  return result;
}

std::string prose(std::string_view text) {
  std::string result = escaped(text);
  for (std::size_t open = 0, close = 0; (open = result.find('`', close)) != std::string::npos;) {
    close = result.find('`', open + 1);
    if (close == std::string::npos) break;
    result.replace(close, 1, "</code>").replace(open, 1, "<code>");
  }
  return result;
}

}  // namespace memtoll::html
