// SARIF 2.1.0, in the form that GitHub's code scanning takes: every result has a location with a relative path.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analyzer/base/text.hpp"
#include "analyzer/output/check.hpp"
#include "analyzer/output/json/checkout.hpp"
#include "analyzer/output/json/values.hpp"
#include "analyzer/output/source/source_lines.hpp"
#include "analyzer/output/text/phrases.hpp"
#include "reports/rule.hpp"

namespace memtoll::check {
namespace {

// Brackets would make a link, and braces a placeholder.
Json message(std::string_view text) {
  std::string plain;
  for (const char letter : printable(text)) {
    if (letter == '[' || letter == ']' || letter == '\\') plain += '\\';
    if (letter == '{' || letter == '}') plain += letter;
    plain += letter;
  }
  return {{"text", plain}};
}

// FNV-1a. Stored alerts depend on it, so it must not change.
std::string hash_of(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

// GitHub reads no fingerprint but primaryLocationLineHash. Left to itself, it would hash the source text there, and
// open a new alert whenever that line or the next few are edited.
Json fingerprints(std::string_view identity, int occurrence) {
  const std::string value = fmt::format("{}:{}", hash_of(identity), occurrence);
  return {{"memtollSite/v1", value}, {"primaryLocationLineHash", value}};
}

// Either every result has a baselineState or none has (SARIF 3.27.24), and there is no state for "could not tell".
bool has_baseline_states(const Result& result) {
  return !result.policy->baseline.empty() && std::ranges::all_of(result.findings, [](const FindingResult& each) {
    return each.baseline_state == BaselineState::known || each.baseline_state == BaselineState::is_new;
  });
}

class SarifLog {
 public:
  SarifLog(const Result& result, const std::string& root, const std::string& anchor, bool quote)
      : result_(result),
        checkout_(root),
        anchor_(path_of(std::filesystem::absolute(anchor).lexically_normal())),
        has_baseline_states_(has_baseline_states(result)) {
    std::error_code ignored;
    if (quote && result.run != nullptr && std::filesystem::is_directory(root, ignored))
      source_ = SourceLines(Sources::below({root}), result.run->report, true);
  }

  Json write() {
    std::map<std::string, int> seen;
    for (const FindingResult* each : in_source_order()) add_finding(*each, seen);
    for (const BudgetResult& checked : result_.budgets) {
      if (checked.outcome == Outcome::fail && checked.budget != Budget::new_findings) add_budget(checked);
    }
    const Json driver{{"name", "memtoll"}, {"version", MEMTOLL_VERSION}, {"rules", rules_}};
    Json run{{"tool", {{"driver", driver}}}, {"invocations", Json::array({invocation()})}};
    // An empty list would say that all earlier alerts are fixed.
    if (!results_.empty() || saw_all_findings()) run["results"] = results_;
    return {{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
            {"version", "2.1.0"},
            {"runs", Json::array({run})}};
  }

 private:
  bool saw_all_findings() const { return result_.run != nullptr && gaps_in_times(*result_.run).empty(); }

  std::string path_of(std::string file) const {
    while (file.ends_with('/')) file.pop_back();
    const std::string path = checkout_.find(file).value_or(std::string(base_name(file)));
    return path.empty() || path == "." || path == ".." ? "unknown" : path;
  }

  // A site in a library is shown at the nearest caller that the checkout has.
  std::pair<std::string, std::uint32_t> place_of(const Site& site) const {
    if (!site.file.empty() && checkout_.find(site.file)) return {path_of(site.file), site.line};
    for (const Frame& frame : site.stack) {
      if (frame.line != 0 && !frame.file.empty() && checkout_.find(frame.file))
        return {path_of(frame.file), frame.line};
    }
    return site.file.empty() ? std::pair(anchor_, 0U) : std::pair(path_of(site.file), site.line);
  }

  Json location_of(const Site& site) const {
    const auto [path, line] = place_of(site);
    Json location{{"physicalLocation",
                   {{"artifactLocation", {{"uri", percent_encoded(path)}, {"uriBaseId", "%SRCROOT%"}}},
                    {"region", {{"startLine", std::clamp<std::uint32_t>(line, 1, INT32_MAX)}}}}}};
    if (const std::string text = checkout_.find(site.file) ? source_.of({.file = path, .line = line}) : "";
        !text.empty())
      location["physicalLocation"]["region"]["snippet"] = {{"text", printable(text)}};
    if (!site.function.empty()) {
      location["logicalLocations"] = Json::array({{{"name", printable(site.function)}, {"kind", "function"}}});
    }
    return location;
  }

  // Similar findings in one function are told apart by their source order, which is more stable than their rank.
  std::vector<const FindingResult*> in_source_order() const {
    std::vector<const FindingResult*> ordered;
    ordered.reserve(result_.findings.size());
    for (const FindingResult& each : result_.findings) ordered.push_back(&each);
    std::ranges::stable_sort(ordered, {}, [](const FindingResult* each) {
      const Site& site = each->finding->site;
      return std::tuple(std::string_view(site.file), site.line, site.module.size(), std::string_view(site.module),
                        !diff::is_in_steps(*each->finding), site.library ? describe(*site.library) : "");
    });
    return ordered;
  }

  Json result_of(const std::string& rule, std::string_view summary, std::string_view help, const std::string& text,
                 const Site& site) {
    const auto [known, added] = rule_indexes_.try_emplace(rule, rules_.size());
    if (added) {
      rules_.push_back({{"id", rule},
                        {"name", rule},
                        {"shortDescription", {{"text", summary}}},
                        {"fullDescription", {{"text", summary}}},
                        {"help", {{"text", help}, {"markdown", help}}},
                        {"defaultConfiguration", {{"level", "warning"}}},
                        {"properties", {{"tags", Json::array({"performance", "cuda"})}}}});
    }
    return {{"ruleId", rule},
            {"ruleIndex", known->second},
            {"level", "error"},
            {"message", message(text)},
            {"locations", Json::array({location_of(site)})},
            {"suppressions", Json::array()}};  // Either every result has this list or none has (SARIF 3.27.23).
  }

  void add_finding(const FindingResult& each, std::map<std::string, int>& seen) {
    const Finding& finding = *each.finding;
    const auto rule = std::ranges::find(all_rules(), finding.rule, &Rule::id);
    const std::string_view summary = rule == all_rules().end() ? "A rule of a later memtoll" : rule->summary;
    const std::string_view help = explanation_of(finding.rule);
    // GitHub ignores the list of suppressions and shows the alert, so the message says it too.
    const std::string excuse =
        each.suppression == nullptr ? "" : fmt::format("Suppressed ({}). ", each.suppression->reason);
    // The library's file is not in the checkout, so a viewer could not show its line as a location.
    const std::string library_source = source_.of_library(finding.site);
    Json json = result_of(
        printable(finding.rule), summary, help.empty() ? summary : help,
        fmt::format("{}{} At {}{}: {}. Fix: {}", excuse, finding.what, where_phrase(finding),
                    library_source.empty() ? "" : " (" + library_source + ")", saving_phrase(finding), finding.fix),
        finding.site);
    json["level"] = each.fails ? "error" : each.counts() ? "warning" : "note";
    std::string identity =
        fmt::format("{}\n{}\n{}\n{}\n{}", finding.rule, finding.site.file.empty() ? "" : place_of(finding.site).first,
                    finding.site.function, finding.site.via, diff::detail_of(finding, "direction"));
    // A line's warm-up is a finding in some runs only. It is numbered apart, so that it shifts no other fingerprint.
    if (diff::is_in_steps(finding)) {
      lines_in_steps_.emplace(identity, finding.site.line);
    } else if (lines_in_steps_.contains({identity, finding.site.line})) {
      identity += "\nonce";
    }
    json["partialFingerprints"] = fingerprints(identity, ++seen[identity]);
    for (const Site& site : finding.other_sites) {
      Json related = location_of(site);
      related["id"] = json["relatedLocations"].size() + 1;
      related["message"] = message(site.library ? fmt::format("This must change too, for {}.", describe(*site.library))
                                                : "This must change too.");
      json["relatedLocations"].push_back(related);
    }
    if (has_baseline_states_) json["baselineState"] = each.baseline_state == BaselineState::known ? "unchanged" : "new";
    if (each.suppression != nullptr) {
      json["suppressions"].push_back({{"kind", "external"}, {"justification", printable(each.suppression->reason)}});
    }
    json["properties"] = {{"savingNs", finding.saving.expected}, {"count", finding.count}, {"bytes", finding.bytes}};
    if (finding.site.library) json["properties"]["library"] = json_of(finding.site.library);
    if (each.baseline_state != BaselineState::no_baseline) json["properties"]["baseline"] = word(each.baseline_state);
    results_.push_back(json);
  }

  void add_budget(const BudgetResult& checked) {
    const std::string rule(word(checked.budget));
    std::string text = fmt::format("{}: {}", summary_of(checked.budget), budget_sentence(checked));
    for (const std::string& detail : budget_details(result_, checked))
      text += " " + detail + (detail.ends_with('.') ? "" : ".");
    const std::string help =
        fmt::format("{} went over the budget that --{} sets. `memtoll report` gives the causes and their fixes.",
                    summary_of(checked.budget), rule);
    Json json = result_of(rule, summary_of(checked.budget), help, text,
                          checked.contributors.empty() ? Site{} : checked.contributors.front().site);
    json["partialFingerprints"] = fingerprints(rule, 1);
    if (has_baseline_states_) json["baselineState"] = "new";  // No baseline excuses a broken budget.
    results_.push_back(json);
  }

  Json invocation() const {
    Json notifications = Json::array();
    bool whole = true;
    for (const BudgetResult& checked : result_.budgets) {
      const bool unknown = checked.outcome == Outcome::could_not_tell;
      whole = whole && !unknown;
      for (const NotSeen& gap : checked.gaps) {
        notifications.push_back(
            {{"level", unknown ? "error" : "warning"},
             {"message", message(fmt::format("{}: {}", word(checked.budget), not_seen_sentence(gap)))}});
      }
    }
    for (const std::string& line : remarks(result_))
      notifications.push_back({{"level", "note"}, {"message", message(line)}});
    return {{"executionSuccessful", whole},
            {"exitCode", static_cast<int>(result_.outcome)},
            {"toolExecutionNotifications", notifications}};
  }

  const Result& result_;
  Checkout checkout_;
  std::string anchor_;
  bool has_baseline_states_;
  SourceLines source_;
  Json rules_ = Json::array();
  Json results_ = Json::array();
  std::map<std::string, std::size_t> rule_indexes_;
  std::set<std::pair<std::string, std::uint32_t>> lines_in_steps_;
};

}  // namespace

std::string render_sarif(const Result& result, const std::string& source_root, const std::string& anchor, bool quote) {
  return dump(SarifLog(result, source_root, anchor, quote).write()) + '\n';
}

}  // namespace memtoll::check
