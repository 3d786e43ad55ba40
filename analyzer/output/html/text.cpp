#include "analyzer/output/html/text.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/output/html/markup.hpp"
#include "analyzer/output/text/outline.hpp"
#include "analyzer/output/text/phrases.hpp"
#include "analyzer/output/text/time_use.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::html {
namespace {

constexpr std::size_t kRoomForFindings = 400'000;
constexpr std::size_t kRoomForAList = 60'000;
constexpr std::size_t kShortText = 240;
constexpr std::size_t kLongestFigure = 12;
constexpr std::size_t kMostRows = 24;
constexpr std::size_t kMostNarrowColumns = 4;

template <class Item, class Draw>
std::string as_many_as_fit(const std::vector<Item>& items, std::size_t room, Draw draw) {
  std::string text;
  for (std::size_t at = 0; at < items.size(); ++at) {
    if (text.size() > room) {
      return text + fmt::format("<p class=note>Left out to keep this page small: {} more. The text report has all.</p>",
                                format_count(items.size() - at));
    }
    text += draw(at, items[at]);
  }
  return text;
}

std::string parts_of(const Report& report) {
  const std::vector<TimeRow> rows = time_rows(report);
  if (rows.empty()) return {};
  const Table table = time_table(report);
  std::string text =
      fmt::format("<div class=card id=parts><table><thead><tr><th>{}<th class=figure>{}<th class=figure>{}<td><tbody>",
                  table.columns[0], table.columns[1], table.columns[2]);
  for (std::size_t at = 0; at < rows.size(); ++at) {
    text += fmt::format(
        "<tr><th scope=row>{}<td class=figure>{}<td class=figure>{}<td><svg class=\"part {}\" aria-hidden=true>"
        "<rect width={:.1f}% height=100% /></svg>",
        escaped(table.rows[at][0]), escaped(table.rows[at][1]), escaped(table.rows[at][2]), word(rows[at].part),
        100 * std::clamp(rows[at].share, 0.0, 1.0));
  }
  return text + "</table></div>";
}

// Each cell repeats its column's name, which the style shows where a wide table has to wrap.
std::string table_of(const Table& table) {
  if (table.rows.empty()) return {};
  std::string text = fmt::format("</dd><dd class=\"scroll{}\"><table><thead><tr>",
                                 table.columns.size() > kMostNarrowColumns ? " wide" : "");
  for (const std::string& column : table.columns) text += "<th>" + escaped(column, kShortText);
  text += "<tbody>";
  for (std::size_t row = 0; row < std::min(table.rows.size(), kMostRows); ++row) {
    text += "<tr>";
    for (std::size_t at = 0; at < std::min(table.rows[row].size(), table.columns.size()); ++at) {
      const std::string& cell = table.rows[row][at];
      text += fmt::format("<td{} data-column=\"{}\">{}", cell.size() > kLongestFigure ? "" : " class=tight",
                          escaped(table.columns[at], kShortText), escaped(cell, kShortText));
    }
  }
  return text + "</table>";
}

std::string code_of(const Excerpt& excerpt, std::uint32_t line) {
  if (excerpt.lines.empty()) return {};
  std::string text = "<pre class=source>";
  std::uint32_t number = excerpt.first_line;
  for (const std::string& words : excerpt.lines) {
    text += fmt::format("<{0} data-line={1}>{2}\n</{0}>", number == line ? "mark" : "span", number,
                        escaped(words, kShortText));
    ++number;
  }
  return text + "</pre>";
}

// A bar for the saving and its range, scaled to the largest saving on the page.
std::string bar_of(const Saving& saving, Ns longest) {
  const auto percent = [&](Ns time) { return 100 * std::clamp(share(time, longest), 0.0, 1.0); };
  return fmt::format(
      "<svg class=saving aria-hidden=true><rect class=all width=100% height=100% /><rect class=high width={:.1f}% "
      "height=100% /><rect class=expected width={:.1f}% height=100% /></svg>",
      percent(saving.high), percent(saving.expected));
}

std::string card_of(std::size_t index, const Finding& finding, const Excerpt& excerpt, const Excerpt& library,
                    Ns longest) {
  std::string open, folded;
  for (const auto& [label, words] : outline_of(finding)) {
    std::string part = fmt::format("<dt>{}</dt><dd class={}>{}", label, label, prose(words));
    if (label == kWhat) part += table_of(finding.table);
    if (label == kInside && finding.site.library) part += code_of(library, finding.site.library->line);
    if (label == kWhere) {
      open += fmt::format("<p class=where>{}</p>{}<dl>", prose(words), code_of(excerpt, finding.site.line));
    } else {
      (label == "Price" || label == "Trap" || label == "Basis" ? folded : open) += part + "</dd>";
    }
  }
  if (!folded.empty()) folded = "<details><summary>Price, trap and basis</summary><dl>" + folded + "</dl></details>";
  return fmt::format(
      "<article class=\"card finding{}\" data-card={}><h3><span class=number>{}</span><span class=rule>{}</span>"
      "<span class=gain>{}</span></h3>{}{}</dl>{}</article>\n",
      finding.suspected ? " suspected" : "", index, index + 1, escaped(finding.rule, kShortText),
      escaped(saving_phrase(finding)), bar_of(finding.saving, longest), open, folded);
}

std::string section(std::string_view id, std::string_view title, const std::string& body) {
  if (body.empty()) return {};
  return fmt::format("<section id={0} aria-labelledby={0}-title><h2 id={0}-title>{1}</h2>\n{2}</section>\n", id, title,
                     body);
}

}  // namespace

std::string header_of(const Report& report) {
  const std::string opening =
      as_many_as_fit(opening_of(report), kRoomForAList,
                     [](std::size_t, const std::string& words) { return "<p>" + prose(words) + "</p>"; });
  const std::string limit = limit_sentence(report);
  return fmt::format("<h1>{}</h1><div class=verdict>{}{}</div>{}", escaped(verdict_sentence(report)),
                     limit.empty() ? "" : "<p id=limit>" + prose(limit) + "</p>", opening, parts_of(report));
}

std::string findings_of(const Report& report, Sources& sources) {
  Ns longest = 0;
  for (const Finding& finding : report.findings) longest = std::max(longest, finding.saving.high);
  const Ns recorded =
      report.processes.empty() ? 0 : report.processes.front().facts.number(fact::time_origin_ns).value_or(0);
  bool unquoted = false, newer = false;
  std::string cards = as_many_as_fit(report.findings, kRoomForFindings, [&](std::size_t at, const Finding& finding) {
    const Excerpt excerpt = sources.excerpt(finding.site, recorded);
    unquoted = unquoted || (excerpt.lines.empty() && finding.site.line != 0);
    newer = newer || excerpt.newer;
    return card_of(at, finding, excerpt, sources.library_excerpt(finding.site, recorded), longest);
  });
  if (newer) cards += "<p class=note>Some source files are newer than the capture, so their lines may have moved.</p>";
  if (unquoted && sources.wanted())
    cards += "<p class=note>Some source files were not read. <code>--source-root</code> says where they are.</p>";
  const std::string slight =
      as_many_as_fit(report.not_worth_fixing, kRoomForAList, [&](std::size_t at, const Finding& finding) {
        return fmt::format("<article class=\"card slight\" data-card={}><p>{}</p></article>\n",
                           report.findings.size() + at, prose(not_worth_fixing_sentence(finding)));
      });
  return section("findings", "Findings", cards.empty() ? "<p class=\"card empty\">No findings.</p>" : cards) +
         section("slight", "Not worth fixing", slight);
}

std::string not_seen_of(const Report& report) {
  const std::string sentences =
      as_many_as_fit(not_seen_sentences(report), kRoomForAList,
                     [](std::size_t, const std::string& words) { return "<p>" + prose(words) + "</p>\n"; });
  return section("not-seen", "Not seen", sentences.empty() ? "" : "<div class=card>" + sentences + "</div>");
}

std::string setup_section_of(const Report& report) {
  if (report.processes.empty()) return {};
  const ProcessSummary process = report.processes.front();
  std::vector<LabelledText> parts = setup_of(process);
  for (const auto& [label, key] : {std::pair("Host", fact::host), std::pair("Command", fact::command)}) {
    if (std::string value = process.facts.text(key); !value.empty()) parts.push_back({label, std::move(value)});
  }
  std::string list;
  for (const auto& [label, words] : parts)
    list += fmt::format("<dt>{}</dt><dd>{}</dd>", label, escaped(words, 2 * kShortText));
  return section("setup", report.processes.size() > 1 ? "Setup of the first process" : "Setup",
                 "<dl class=card>" + list + "</dl>");
}

}  // namespace memtoll::html
