#include "analyzer/output/text/markdown.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <functional>

#include "analyzer/base/text.hpp"
#include "analyzer/output/text/outline.hpp"
#include "analyzer/output/text/phrases.hpp"
#include "analyzer/output/text/time_use.hpp"

namespace memtoll {
namespace {

// GitHub takes 65,536 characters in a comment, and Discourse 32,000 in a post.
constexpr std::size_t kRoomForFindings = 20'000;
constexpr std::size_t kRoomForAList = 5'000;

bool is_letter(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0; }

// Whether a word is safe outside a code span. Escaping is not enough, because forums look for mentions, links and emoji
// after they have undone the escapes.
bool is_plain(std::string_view word) {
  for (std::size_t at = 0; at < word.size(); ++at) {
    const char letter = word[at];
    if (is_letter(letter) || letter == '%' || letter == '\'' || static_cast<unsigned char>(letter) >= 0x80) continue;
    if (at == 0 || at + 1 == word.size()) return false;
    const char before = word[at - 1], after = word[at + 1];
    const bool in_number = (letter == '.' || letter == ',') && is_digit(before) && is_digit(after);
    const bool joins = letter == '-' && is_letter(before) && is_letter(after) && is_digit(before) >= is_digit(after);
    if (!in_number && !joins && word.substr(at) != "/s") return false;
  }
  return std::ranges::count(word, '.') < 3;  // An IPv4 address is made a link.
}

std::string code_span(std::string_view text) {
  std::size_t longest = 0, run = 0;
  for (const char letter : text) longest = std::max(longest, run = letter == '`' ? run + 1 : 0);
  return fmt::format("{0}{1}{2}{1}{0}", std::string(longest + 1, '`'), longest > 0 ? " " : "", text);
}

std::string inert_word(std::string_view word) {
  if (word.size() > 1 && word[0] == '~' && is_digit(word[1])) return "\\~" + inert_word(word.substr(1));
  if (word == "<") return "\\<";
  const std::size_t start = std::min(word.find_first_not_of("(\""), word.size());
  std::size_t end = std::max(start, word.find_last_not_of(")\".,:;?") + 1);
  const auto core = [&] { return word.substr(start, end - start); };
  if (core().empty()) return word.size() > 1 ? code_span(word) : std::string(word == ":" ? "\\:" : word);
  if (is_plain(core())) return std::string(word);
  for (auto open = std::ranges::count(core(), '(') - std::ranges::count(core(), ')');
       open > 0 && end < word.size() && word[end] == ')'; --open) {
    ++end;
  }
  return fmt::format("{}{}{}", word.substr(0, start), code_span(core()), word.substr(end));
}

// Where a phrase that memtoll put in backticks ends, if one starts here.
std::size_t end_of_code(std::string_view text) {
  if (!text.starts_with('`')) return 0;
  const std::size_t close = text.find('`', 1);
  if (close == std::string_view::npos || close == 1) return 0;
  const std::size_t end = std::min(text.find_first_not_of(".,:;)", close + 1), text.size());
  return end == text.size() || text[end] == ' ' ? end : 0;
}

std::string table_row(const std::vector<std::string>& cells) {
  std::string row = "  |";
  for (const std::string& cell : cells) row += fmt::format(" {} |", inert_markdown(cell));
  return row + '\n';
}

std::string table(const Table& table) {
  std::string text = '\n' + table_row(table.columns) + "  |";
  for (std::size_t column = 0; column < table.columns.size(); ++column) text += "---|";
  text += '\n';
  for (const std::vector<std::string>& row : table.rows) text += table_row(row);
  return text + '\n';
}

// A fenced block inside a list item. No line of text can close a fence that is longer than the text's runs of
// backticks.
std::string code_block(std::string_view line) {
  if (line.empty()) return {};
  const std::string fence(std::max<std::size_t>(3, std::ranges::count(line, '`') + 1), '`');
  return fmt::format("  {0}\n  {1}\n  {0}\n", fence, printable(line));
}

std::string section_of(std::size_t number, const Finding& finding, const SourceLines& source) {
  std::string text = fmt::format("\n#### {}. {}: {}\n\n", number, inert_markdown(finding.rule),
                                 inert_markdown(saving_phrase(finding)));
  for (const auto& [label, words] : outline_of(finding)) {
    text += fmt::format("- **{}:** {}\n", label, inert_markdown(words));
    if (label == kWhere) text += code_block(source.of(finding.site));
    if (label == kInside) text += code_block(source.of_library(finding.site));
    if (label == kWhat && !finding.table.rows.empty()) text += table(finding.table);
  }
  return text;
}

// The first item is included even if it does not fit.
template <class Item, class Draw>
std::string as_many_as_fit(const std::vector<Item>& items, std::size_t room, Draw draw) {
  std::string text;
  for (std::size_t at = 0; at < items.size(); ++at) {
    const std::string more = draw(at + 1, items[at]);
    if (at > 0 && text.size() + more.size() > room) {
      return text + fmt::format("\n*Left out to fit a post: {} more. The text report has all.*\n", items.size() - at);
    }
    text += more;
  }
  return text;
}

template <class Item, class Sentence>
std::string list(std::string_view title, const std::vector<Item>& items, Sentence sentence) {
  if (items.empty()) return {};
  const auto draw = [&](std::size_t, const Item& item) { return "- " + inert_markdown(sentence(item)) + '\n'; };
  return fmt::format("\n#### {}\n\n{}", title, as_many_as_fit(items, kRoomForAList, draw));
}

}  // namespace

std::string inert_markdown(std::string_view text) {
  std::string clean;
  for (const char letter : printable(text)) clean += letter == '|' ? "\\x7c" : std::string(1, letter);  // Ends a cell.
  std::string result;
  for (std::string_view rest = clean; !rest.empty();) {
    const std::size_t code = end_of_code(rest);
    const std::string_view word = rest.substr(0, code > 0 ? code : rest.find(' '));
    if (!word.empty()) result += (result.empty() ? "" : " ") + (code > 0 ? std::string(word) : inert_word(word));
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
  }
  // At the start of a line, "1." or "1)" would open a list.
  const std::size_t digits = result.find_first_not_of("0123456789");
  const bool numbers = digits > 0 && digits < result.size() && (result[digits] == '.' || result[digits] == ')');
  if (numbers && (digits + 1 == result.size() || result[digits + 1] == ' ')) result.insert(digits, "\\");
  return result;
}

std::string render_markdown(const Report& report, const SourceLines& source) {
  std::string text = fmt::format("### memtoll: {}\n", inert_markdown(verdict_sentence(report)));
  if (const std::string limit = limit_sentence(report); !limit.empty())
    text += '\n' + inert_markdown(limit) + '\n' + table(time_table(report));
  text += as_many_as_fit(opening_of(report), kRoomForAList, [](std::size_t, const std::string& sentence) {
    return '\n' + inert_markdown(sentence) + '\n';
  });
  text += as_many_as_fit(report.findings, kRoomForFindings, [&](std::size_t number, const Finding& finding) {
    return section_of(number, finding, source);
  });
  text += list("Not worth fixing", report.not_worth_fixing, not_worth_fixing_sentence);
  text += list("Not seen", not_seen_sentences(report), std::identity());
  if (report.processes.empty()) return text;
  const std::vector<LabelledText> setup = setup_of(report.processes.front());
  if (!setup.empty())
    text += report.processes.size() > 1 ? "\n#### Setup of the first process\n\n" : "\n#### Setup\n\n";
  for (const auto& [label, words] : setup) text += fmt::format("- **{}:** {}\n", label, inert_markdown(words));
  return text;
}

}  // namespace memtoll
