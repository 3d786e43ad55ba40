#include "analyzer/output/source/source_lines.hpp"

#include "memtoll/facts.hpp"

namespace memtoll {
namespace {

std::string line_of(const Excerpt& excerpt, std::uint32_t line) {
  constexpr std::size_t kLongestLine = 160;
  if (excerpt.lines.empty()) return {};
  std::string text = excerpt.lines[line - excerpt.first_line];
  text.erase(0, text.find_first_not_of(' '));
  if (text.size() <= kLongestLine) return text;
  std::size_t end = kLongestLine;
  while (end > 0 && (static_cast<unsigned char>(text[end]) & 0xC0U) == 0x80) --end;  // Inside a UTF-8 character.
  return text.substr(0, end) + "...";
}

}  // namespace

SourceLines::SourceLines(Sources sources, const Report& report, bool named_by_user)
    : sources_(std::move(sources)), named_by_user_(named_by_user) {
  if (!report.processes.empty()) recorded_ = report.processes.front().facts.number(fact::time_origin_ns).value_or(0);
}

std::string SourceLines::of(const Site& site) const {
  const Excerpt excerpt = Sources(sources_).excerpt(site, recorded_);
  return excerpt.newer && !named_by_user_ ? "" : line_of(excerpt, site.line);
}

std::string SourceLines::of_library(const Site& site) const {
  return site.library ? line_of(Sources(sources_).library_excerpt(site, recorded_), site.library->line) : "";
}

}  // namespace memtoll
