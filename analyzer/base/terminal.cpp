#include "analyzer/base/terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "analyzer/base/text.hpp"
#include "analyzer/base/text_layout.hpp"

namespace memtoll {

std::size_t terminal_width(int descriptor) {
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0) return 0;
  const char* columns = std::getenv("COLUMNS");
  const std::size_t chosen = columns == nullptr ? 0 : std::strtoul(columns, nullptr, 10);
  const std::size_t width = chosen > 0 ? chosen : size.ws_col;
  return width == 0 ? 0 : std::max(width, kNarrowest);
}

std::string wrapped(std::string_view lead, std::string_view text, std::size_t width) {
  if (width == 0 || text.empty()) return std::string(lead) + printable(text) + "\n";
  TextLayout layout({.width = width});
  layout.paragraph(lead, text);
  return layout.take();
}

std::string rewrapped(std::string_view markdown, std::size_t width) {
  constexpr std::size_t kReadable = 100;
  if (width == 0) return std::string(markdown);
  std::string out, lead, paragraph;
  const auto flush = [&] {
    if (!paragraph.empty()) out += wrapped(lead, paragraph, std::min(width, kReadable));
    lead.clear();
    paragraph.clear();
  };
  for (std::size_t at = 0, end = 0; at < markdown.size(); at = end + 1) {
    end = std::min(markdown.find('\n', at), markdown.size());
    std::string_view line = markdown.substr(at, end - at);
    const std::size_t indent = line.find_first_not_of(' ');
    if (indent >= 4 || line.starts_with('#')) {
      flush();
      out.append(line).append("\n");
    } else if (line.starts_with("- ")) {
      flush();
      lead = "- ";
      paragraph = line.substr(2);
    } else {
      paragraph.append(paragraph.empty() ? "" : " ").append(line.substr(indent));
    }
  }
  flush();
  return out;
}

}  // namespace memtoll
