#include "analyzer/output/text/source_lines.hpp"

#include <filesystem>

#include "analyzer/base/text.hpp"
#include "analyzer/model/sites/packages.hpp"
#include "memtoll/facts.hpp"

namespace memtoll {

SourceLines::SourceLines(html::Sources sources, const Report& report, bool named_by_user)
    : sources_(std::move(sources)), named_by_user_(named_by_user) {
  if (!report.processes.empty()) recorded_ = report.processes.front().facts.number(fact::time_origin_ns).value_or(0);
}

std::string SourceLines::of(const Site& site) const { return line_in(sources_, site.file, site.line, named_by_user_); }

std::string SourceLines::of_library(const Site& site) const {
  if (!site.library || !sources_.wanted()) return {};
  const std::string& file = site.library->file;
  const std::string_view below = sites::package_path(file);
  std::error_code error;
  const std::filesystem::path packages = std::filesystem::canonical(file.substr(0, file.size() - below.size()), error);
  const bool installed = !error && (packages.filename() == "site-packages" || packages.filename() == "dist-packages");
  // The file itself must be there, or another one with the same last name could be quoted.
  if (!installed || !std::filesystem::is_regular_file(packages / below, error)) return {};
  return line_in(html::Sources::below({packages}), std::string(below), site.library->line, false);
}

std::string SourceLines::line_in(html::Sources sources, const std::string& file, std::uint32_t line,
                                 bool may_be_newer) const {
  constexpr std::size_t kLongestLine = 160;
  const html::Excerpt excerpt = sources.excerpt({.file = file, .line = line}, recorded_);
  if (excerpt.lines.empty() || (excerpt.newer && !may_be_newer)) return {};
  std::string text = excerpt.lines[line - excerpt.first_line];
  text.erase(0, text.find_first_not_of(' '));
  if (text.size() <= kLongestLine) return text;
  std::size_t end = kLongestLine;
  while (end > 0 && (static_cast<unsigned char>(text[end]) & 0xC0U) == 0x80) --end;  // Inside a UTF-8 character.
  return text.substr(0, end) + "...";
}

}  // namespace memtoll
