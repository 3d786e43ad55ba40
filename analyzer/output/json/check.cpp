#include "analyzer/output/check.hpp"
#include "analyzer/output/json/values.hpp"

namespace memtoll::check {
namespace {

using memtoll::json_of;

constexpr int kCheckVersion = 1;

Json json_of(const BudgetResult& held) {
  Json sites = Json::array();
  for (const auto& [site, api, amount] : held.contributors) {
    sites.push_back({{"file", or_null(site.file)},
                     {"line", or_null(site.line)},
                     {"function", or_null(site.function)},
                     {"value", amount}});
  }
  return {{"budget", word(held.budget)},
          {"outcome", word(held.outcome)},
          {"unit", word(unit_of(held.budget))},
          {"value", or_null(held.amount)},
          {"limit", or_null(held.limit)},
          {"suppressed", held.suppressed},
          {"sites", sites},
          {"not_seen", brief_json_of(held.gaps)}};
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
  for (const BudgetResult& held : result.budgets) budgets.push_back(json_of(held));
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
