#include "reports/settings/settings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzer/base/function_names.hpp"

namespace memtoll {
namespace {

constexpr const char* kSettingsDetail = "settings";
// An edit may not pay where a setting does: pinning memory for a single copy costs more than it saves, and huge pages
// cost nothing. So calls that are not worth an edit still count, if they come once and block for this share of the run.
constexpr double kWorthASetting = 0.05;

Framework framework_at(const Timeline& timeline, const Site& site) {
  for (const Group& group : timeline.groups) {
    const Location& location = timeline.location(group);
    if (location.site.line == site.line && location.site.via == site.via && site_key(location.site) == site_key(site))
      return location.framework;
  }
  return Framework::runtime;
}

void name_fitting_settings(const Trace& trace, const Timeline& timeline, Finding& finding, std::string& text) {
  std::string names, choices;
  for (const Setting& setting : all_settings()) {
    if (std::ranges::count(setting.rules, finding.rule) == 0) continue;
    if (!setting.fits({finding, framework_at(timeline, finding.site), trace.facts})) continue;
    choices += fmt::format("{}`{}={}`, which {}", names.empty() ? "" : "; or ", setting.variable, setting.value,
                           setting.effect);
    names += fmt::format("{}{}", names.empty() ? "" : " ", setting.name);
  }
  if (names.empty()) return;
  finding.details[kSettingsDetail] = names;
  text += fmt::format("{}A setting may help without an edit: {}. `memtoll try -- COMMAND` measures the gain.",
                      text.empty() ? "" : " ", choices);
}

}  // namespace

void name_settings(const Trace& trace, const Timeline& timeline, SelectedFindings& selected) {
  for (Finding& finding : selected.findings) name_fitting_settings(trace, timeline, finding, finding.fix);
  for (Finding& finding : selected.not_worth_fixing) {
    // A report shows no fix for these.
    if (finding.steps == 0 && share(finding.blocked, length(timeline.active)) >= kWorthASetting)
      name_fitting_settings(trace, timeline, finding, finding.why);
  }
}

std::vector<const Setting*> settings_of(const Finding& finding) {
  std::vector<const Setting*> named;
  const auto detail = finding.details.find(kSettingsDetail);
  const auto* names = detail == finding.details.end() ? nullptr : std::get_if<std::string>(&detail->second);
  for (const Setting& setting : all_settings()) {
    if (names != nullptr && contains(' ' + *names + ' ', fmt::format(" {} ", setting.name))) named.push_back(&setting);
  }
  return named;
}

}  // namespace memtoll
