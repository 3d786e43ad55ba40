#include "analyzer/output/text/report.hpp"

#include <fmt/core.h>

#include "analyzer/base/page.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/output/text/outline.hpp"
#include "analyzer/output/text/phrases.hpp"

namespace memtoll {
namespace {

void draw_finding(Page& page, std::size_t number, const Finding& finding) {
  page.blank_line();
  page.heading(fmt::format("{}. ", number), fmt::format("{}   {}", finding.rule, saving_phrase(finding)));
  page.paragraph("   Where  ", where_phrase(finding));
  page.paragraph("          ", callers_phrase(finding.site));
  page.paragraph("          ", other_sites_phrase(finding));
  page.paragraph("          ", finding.site.note);
  page.paragraph("   What   ", finding.what);
  page.table(10, finding.table);
  page.paragraph("   Spread ", spread_sentence(finding));
  page.paragraph("   Why    ", finding.why);
  page.paragraph("   Fix    ", finding.fix);
  if (finding.needs_earlier) page.paragraph("          ", "This pays once the other findings are fixed.");
  page.paragraph("   Price  ", finding.price);
  page.paragraph("   Trap   ", finding.trap);
  page.paragraph("   Basis  ", finding.basis);
}

}  // namespace

std::string render_text(const Report& report, const TextStyle& style) {
  Page page(style);
  page.heading("", verdict_sentence(report));
  for (const std::string& sentence : opening_of(report)) page.paragraph("", sentence);
  for (std::size_t at = 0; at < report.findings.size(); ++at) draw_finding(page, at + 1, report.findings[at]);

  if (!report.not_worth_fixing.empty()) {
    page.blank_line();
    page.heading("", "Not worth fixing");
    for (const Finding& finding : report.not_worth_fixing) page.paragraph("- ", not_worth_fixing_sentence(finding));
  }
  if (!report.not_seen.empty()) {
    page.blank_line();
    page.heading("", "Not seen");
    for (const NotSeen& entry : report.not_seen) page.paragraph("- ", not_seen_sentence(entry));
  }
  if (!report.findings.empty()) {
    page.blank_line();
    page.paragraph("", fmt::format("`memtoll explain {}` says why this happens.", report.findings.front().rule));
  }
  return page.take();
}

}  // namespace memtoll
