#include "analyzer/output/text/report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analyzer/base/text.hpp"
#include "analyzer/base/text_layout.hpp"
#include "analyzer/output/text/outline.hpp"
#include "analyzer/output/text/phrases.hpp"
#include "analyzer/output/text/time_use.hpp"

namespace memtoll {
namespace {

void draw_time(TextLayout& layout, const Report& report) {
  constexpr double kLongestBar = 18;
  const std::vector<TimeRow> rows = time_rows(report);
  if (rows.empty()) return;
  layout.blank_line();
  for (const TimeRow& row : rows) {
    const std::string bar(std::lround(std::clamp(row.share, 0.0, 1.0) * kLongestBar), '#');
    layout.paragraph("  ", fmt::format("{:<23}  {:>7}  {:>4}  {}", row.label, time_or_zero(row.time),
                                       format_percent(row.share), bar));
  }
  layout.blank_line();
}

void draw_finding(TextLayout& layout, std::size_t number, const Finding& finding, const SourceLines& source) {
  layout.blank_line();
  layout.heading(fmt::format("{}. ", number), fmt::format("{}   {}", finding.rule, saving_phrase(finding)));
  layout.paragraph("   Where  ", own_line_phrase(finding));
  layout.paragraph("            ", source.of(finding.site));
  layout.paragraph("          ", callers_phrase(finding.site));
  layout.paragraph("          ", other_sites_phrase(finding));
  layout.paragraph("          ", finding.site.note);
  layout.paragraph("   Inside ", library_line_phrase(finding.site));
  layout.paragraph("            ", source.of_library(finding.site));
  const std::vector<std::string> places = pooled_places_phrases(finding);
  for (const std::string& place : places)
    layout.paragraph(&place == places.data() ? "   Places " : "          ", place);
  layout.paragraph("   What   ", finding.what);
  layout.table(10, finding.table);
  layout.paragraph("   Spread ", spread_sentence(finding));
  layout.paragraph("   Why    ", finding.why);
  layout.paragraph("   Fix    ", finding.fix);
  if (finding.needs_earlier) layout.paragraph("          ", "This pays once the other findings are fixed.");
  layout.paragraph("   Price  ", finding.price);
  layout.paragraph("   Trap   ", finding.trap);
  layout.paragraph("   Basis  ", finding.basis);
}

}  // namespace

std::string render_text(const Report& report, const TextStyle& style, const SourceLines& source) {
  TextLayout layout(style);
  layout.heading("", verdict_sentence(report));
  layout.paragraph("", limit_sentence(report));
  draw_time(layout, report);
  for (const std::string& sentence : opening_of(report)) layout.paragraph("", sentence);
  for (std::size_t at = 0; at < report.findings.size(); ++at) draw_finding(layout, at + 1, report.findings[at], source);

  if (!report.not_worth_fixing.empty()) {
    layout.blank_line();
    layout.heading("", "Not worth fixing");
    for (const Finding& finding : report.not_worth_fixing) layout.paragraph("- ", not_worth_fixing_sentence(finding));
  }
  if (!report.not_seen.empty()) {
    layout.blank_line();
    layout.heading("", "Not seen");
    for (const std::string& sentence : not_seen_sentences(report)) layout.paragraph("- ", sentence);
  }
  if (!report.findings.empty()) {
    layout.blank_line();
    layout.paragraph("", fmt::format("`memtoll explain {}` says why this happens.", report.findings.front().rule));
  }
  return layout.take();
}

}  // namespace memtoll
