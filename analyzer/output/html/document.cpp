#include "analyzer/output/html/document.hpp"

#include <fmt/core.h>

#include "analyzer/base/error.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/output/html/markup.hpp"
#include "analyzer/output/html/text.hpp"
#include "analyzer/output/text/phrases.hpp"
#include "embedded/page.hpp"

namespace memtoll::html {
namespace {

constexpr std::size_t kLargestPage = 4'500'000;

// In the order of part.cmake.
constexpr std::string_view kFrame = embedded::page[0].second;
constexpr std::string_view kCharts = embedded::page[1].second;
constexpr std::string_view kStyle = embedded::page[2].second;
constexpr std::string_view kScript = embedded::page[3].second;
constexpr std::string_view kStyleHash = embedded::page[4].second;
constexpr std::string_view kScriptHash = embedded::page[5].second;

// CMake gives a hash in hexadecimal, and the security policy wants it in base 64.
std::string base64_of(std::string_view hex) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t at = 0; at < hex.size(); at += 3) {  // Three hex digits make two base-64 digits.
    std::string three(hex.substr(at, 3));
    const bool whole = three.size() == 3;
    three.resize(3, '0');
    const unsigned long bits = std::stoul(three, nullptr, 16);
    text += {kDigits[bits >> 6U], whole ? kDigits[bits & 63U] : '='};
  }
  return text;
}

std::string no_timeline(const Report& report) {
  const Totals& totals = report.totals;
  const bool had_events = totals.calls + totals.all.copies + totals.kernels + totals.memsets > 0;
  return fmt::format("<section class=\"card empty\" id=no-timeline><h2>No timeline</h2><p>{}</p></section>",
                     had_events ? "This report was made from summaries, or from captures without usable times. For "
                                  "the charts, give <code>memtoll report</code> the captures with their events."
                                : "The capture holds no events to draw. “Not seen” says why.");
}

// Replaces each {{name}} of the frame. What is put in is not searched again.
std::string filled(std::string_view frame, const std::map<std::string_view, std::string_view>& parts) {
  std::string text;
  for (std::size_t open = 0; (open = frame.find("{{")) != std::string_view::npos;) {
    const std::size_t close = frame.find("}}", open);
    text.append(frame.substr(0, open)).append(parts.at(frame.substr(open + 2, close - open - 2)));
    frame.remove_prefix(close + 2);
  }
  return text.append(frame);
}

}  // namespace

void require_chart_library() {
  if (!kScript.empty()) return;
  throw UserError(
      "this memtoll was built without uPlot, which draws the charts of --format html. Build it again with "
      "-DMEMTOLL_HTML=ON, and with -DMEMTOLL_UPLOT=FILE if the build has no network. --format markdown needs neither.");
}

std::string render(const Report& report, const ChartSelection& selection, Sources& sources,
                   const TextFilter& text_filter) {
  require_chart_library();
  const std::string title = escaped(verdict_sentence(report), 200);
  const std::string style_hash = base64_of(kStyleHash), script_hash = base64_of(kScriptHash);
  const std::string header = header_of(report), findings = findings_of(report, sources);
  const std::string rest = not_seen_of(report) + setup_section_of(report);
  const std::string absent = no_timeline(report), processes = std::to_string(report.processes.size());
  std::map<std::string_view, std::string_view> parts{
      {"title", title},
      {"style-hash", style_hash},
      {"script-hash", script_hash},
      {"style", kStyle},
      {"script", kScript},
      {"header", header},
      {"findings", findings},
      {"charts", selection.chart_data().empty() ? std::string_view(absent) : kCharts},
      {"rest", rest},
      {"processes", processes},
      {"data", ""}};
  const std::string data = chart_data(selection.chart_data(), text_filter, kLargestPage - filled(kFrame, parts).size());
  parts["data"] = data;
  return filled(kFrame, parts);
}

}  // namespace memtoll::html
