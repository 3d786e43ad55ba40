#include <fmt/core.h>

#include <algorithm>

#include "analyzer/base/text.hpp"
#include "analyzer/base/text_layout.hpp"
#include "analyzer/output/check.hpp"
#include "analyzer/output/text/phrases.hpp"

namespace memtoll::check {
namespace {

std::string finding_phrase(const Finding& finding) {
  return fmt::format("{} at {}", finding.rule, where_phrase(finding));
}

std::string headline(const Result& result) {
  const auto count = [&](Outcome outcome) {
    return std::ranges::count(result.budgets, outcome, &BudgetResult::outcome);
  };
  const std::string budgets = counted(result.budgets.size(), "budget");
  if (result.outcome == Outcome::pass) return fmt::format("Passed: the run keeps to {}.", budgets);
  if (result.outcome == Outcome::fail)
    return fmt::format("Failed: the run breaks {} of {}.", count(Outcome::fail), budgets);
  return fmt::format("Could not tell: too little was seen for {} of {}.", count(Outcome::could_not_tell), budgets);
}

std::string baseline_sentence(const BudgetResult& checked) {
  if (!checked.amount) return "Could not tell whether there is a new finding.";
  std::string text = *checked.amount == 0 ? "No new finding" : counted(*checked.amount, "new finding");
  return text + (checked.suppressed > 0 ? fmt::format(", apart from {} suppressed.", checked.suppressed) : ".");
}

}  // namespace

std::string budget_sentence(const BudgetResult& checked) {
  if (checked.budget == Budget::new_findings) return baseline_sentence(checked);
  const auto amount = [&](std::uint64_t value) { return format_amount(checked.budget, value); };
  const std::string_view each = is_per_step(checked.budget) ? " a step" : "";
  std::string limit = checked.limit ? amount(*checked.limit) : "";
  if (checked.share) {
    const std::string part =
        fmt::format("{:g}% of the {}", *checked.share * 100, is_per_step(checked.budget) ? "step" : "CUDA activity");
    limit = checked.limit ? fmt::format("{} ({})", limit, part) : part;
  }
  std::string text;
  if (checked.outcome == Outcome::could_not_tell) {
    text = fmt::format("Could not tell whether the run keeps to {}{}.", limit, checked.share ? "" : each);
    if (checked.amount) text += fmt::format(" {}{} was seen, and there may be more.", amount(*checked.amount), each);
  } else if (checked.outcome == Outcome::pass) {
    text = fmt::format("{}{} is within the budget of {}.", amount(*checked.amount), each, limit);
  } else {
    const bool look_equal = amount(*checked.amount) == amount(*checked.limit);
    text = fmt::format("{}{} is over the budget of {}{}.", amount(*checked.amount), each, limit,
                       look_equal ? ", by " + amount(*checked.amount - *checked.limit) : "");
  }
  return checked.suppressed > 0 ? text + fmt::format(" Another {} is suppressed.", amount(checked.suppressed)) : text;
}

std::vector<std::string> budget_details(const Result& result, const BudgetResult& checked) {
  std::vector<std::string> details;
  for (const Contributor& contributor : checked.contributors) {
    const Site& site = contributor.site;
    std::string text =
        fmt::format("{} at {}", format_amount(checked.budget, contributor.amount), where_phrase({.site = site}));
    if (!contributor.api.empty() && contributor.api != site.function) text += fmt::format(" ({})", contributor.api);
    if (contributor.held) {
      text += fmt::format(", holding the host for {}{}", format_duration(*contributor.held),
                          is_per_step(checked.budget) ? " a step" : "");
    }
    details.push_back(std::move(text));
  }
  for (const FindingResult& each : result.findings) {
    if (checked.budget != Budget::new_findings || each.baseline_state != BaselineState::is_new || !each.counts())
      continue;
    const Finding& finding = *each.finding;
    const std::string was =
        each.in_baseline == nullptr ? "" : ", and more than the baseline's " + each.in_baseline->rule;
    details.push_back(fmt::format("{}: {}{}. {} Fix: {}", finding_phrase(finding), saving_phrase(finding), was,
                                  finding.what, finding.fix));
  }
  for (const NotSeen& gap : checked.gaps) details.push_back(not_seen_sentence(gap));
  return details;
}

std::vector<std::string> remarks(const Result& result) {
  std::vector<std::string> lines;
  for (const FindingResult& each : result.findings) {
    if (each.suppression != nullptr) {
      lines.push_back(
          fmt::format("Suppressed: {}. Reason: {}", finding_phrase(*each.finding), each.suppression->reason));
    } else if (each.baseline_state == BaselineState::is_new && each.finding->suspected) {
      lines.push_back(fmt::format("New, but only suspected: {}.", finding_phrase(*each.finding)));
    }
  }
  for (const Suppression& suppression : result.policy->suppressions) {
    if (result.run == nullptr || result.used.contains(&suppression)) continue;
    lines.push_back(fmt::format("Unused suppression: {} ({}). It matched nothing in this run.", suppression.describe(),
                                suppression.reason));
  }
  lines.insert(lines.end(), result.notes.begin(), result.notes.end());
  return lines;
}

std::string render_text(const Result& result, const TextStyle& style) {
  constexpr std::string_view kMarks[] = {"pass     ", "FAIL     ", "UNKNOWN  "};
  TextLayout layout(style);
  layout.heading("", headline(result));
  layout.blank_line();
  for (const BudgetResult& checked : result.budgets) {
    layout.paragraph(kMarks[static_cast<std::size_t>(checked.outcome)],
                     fmt::format("{}: {}", word(checked.budget), budget_sentence(checked)));
    for (const std::string& detail : budget_details(result, checked)) layout.paragraph("         - ", detail);
  }
  const std::vector<std::string> lines = remarks(result);
  if (!lines.empty()) layout.blank_line();
  for (const std::string& line : lines) layout.paragraph("- ", line);
  return layout.take();
}

}  // namespace memtoll::check
