#include "analyzer/output/check.hpp"
#include "analyzer/output/json/values.hpp"

namespace memtoll::check {
namespace {

using memtoll::json_of;

constexpr int kCheckVersion = 1;

Json json_of(const BudgetResult& checked) {
  Json sites = Json::array();
  for (const auto& [site, api, amount, held] : checked.contributors) {
    sites.push_back({{"file", or_null(site.file)},
                     {"line", or_null(site.line)},
                     {"function", or_null(site.function)},
                     {"library", json_of(site.library)},
                     {"value", amount},
                     {"held_ns", or_null(held)}});
  }
  return {{"budget", word(checked.budget)},
          {"outcome", word(checked.outcome)},
          {"unit", word(unit_of(checked.budget))},
          {"value", or_null(checked.amount)},
          {"limit", or_null(checked.limit)},
          {"suppressed", checked.suppressed},
          {"sites", sites},
          {"not_seen", brief_json_of(checked.gaps)}};
}

Json findings_of(const Result& result) {
  Json findings = Json::array();
  for (const FindingResult& each : result.findings) {
    Json& json = findings.emplace_back(json_of(*each.finding));
    json["baseline"] = each.baseline_state == BaselineState::no_baseline ? Json() : Json(word(each.baseline_state));
    json["suppressed"] = each.suppression == nullptr ? Json() : Json(each.suppression->reason);
    json["fails"] = each.fails;
  }
  return findings;
}

}  // namespace

std::string render_json(const Result& result) {
  Json budgets = Json::array(), suppressions = Json::array();
  for (const BudgetResult& checked : result.budgets) budgets.push_back(json_of(checked));
  for (const Suppression& one : result.policy->suppressions) {
    suppressions.push_back({{"rule", or_null(one.rule)},
                            {"file", or_null(one.file)},
                            {"function", or_null(one.function)},
                            {"reason", one.reason},
                            {"used", result.used.contains(&one)}});
  }
  return dump({{"version", kCheckVersion},
               {"outcome", word(result.outcome)},
               {"budgets", budgets},
               {"findings", findings_of(result)},
               {"suppressions", suppressions},
               {"notes", result.notes}}) +
         '\n';
}

}  // namespace memtoll::check
