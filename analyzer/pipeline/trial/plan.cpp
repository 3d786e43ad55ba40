#include "analyzer/pipeline/trial/plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "analyzer/base/error.hpp"
#include "analyzer/base/function_names.hpp"
#include "reports/settings/settings.hpp"

namespace memtoll::trial {
namespace {

// As in `env NAME=VALUE program`. Such a command would run the same with the setting as without.
bool sets_itself(const std::vector<std::string>& command, const std::string& name) {
  return std::ranges::any_of(command, [&](const std::string& word) { return word.starts_with(name + '='); });
}

bool preloads_an_allocator(const Variables& environment) {
  const auto preloaded = environment.find("LD_PRELOAD");
  return preloaded != environment.end() &&
         std::ranges::any_of(std::array{"jemalloc", "tcmalloc", "mimalloc", "tbbmalloc_proxy"},
                             [&](const char* library) { return contains(preloaded->second, library); });
}

std::string why_useless(const Variables& environment, const std::vector<std::string>& command, const std::string& name,
                        const std::string& value) {
  if (sets_itself(command, name))
    return fmt::format("The command sets {} itself. Set it before `memtoll try` instead.", name);
  return changes_for(environment, name, value).empty() ? "It is set already." : "";
}

// Empty if the setting can be tried.
std::string why_not(const Setting& setting, const Surroundings& surroundings, const std::vector<std::string>& command) {
  const std::string name(setting.variable), value(setting.value);
  if (surroundings.glibc_minor < setting.glibc_minor)
    return fmt::format("It needs glibc 2.{} or later.", setting.glibc_minor);
  if (setting.glibc_minor > 0 && preloads_an_allocator(surroundings.environment))
    return "It is a setting of glibc's malloc, which LD_PRELOAD replaces.";
  if (const std::string own = overridden_by(surroundings.environment, name, value); !own.empty())
    return fmt::format("It would override your {}. To try it all the same, give --env {}={}", own, name, value);
  return why_useless(surroundings.environment, command, name, value);
}

void append(std::string& text, std::string_view separator, const std::string& more) {
  if (!contains(text, more)) text.append(text.empty() ? "" : separator).append(more);
}

void add_once(std::vector<std::string>& findings, const std::string& finding) {
  if (std::ranges::count(findings, finding) == 0) findings.push_back(finding);
}

void add_candidate(Candidate next, const Variables& environment, const std::string& name, const std::string& value,
                   bool together, Trial& trial) {
  if (!together || trial.candidates.empty()) {
    next.variables = changes_for(environment, name, value);
    const auto same = [&](const Candidate& other) { return other.variables == next.variables; };
    if (std::ranges::none_of(trial.candidates, same)) trial.candidates.push_back(std::move(next));
    return;
  }
  Candidate& all = trial.candidates.front();
  Variables so_far = all.variables;
  so_far.insert(environment.begin(), environment.end());
  for (const auto& [changed, whole] : changes_for(so_far, name, value)) all.variables[changed] = whole;
  all.name += " + " + next.name;
  append(all.effect, ", and ", next.effect);
  append(all.trap, " ", next.trap);
  for (const std::string& finding : next.evidence) add_once(all.evidence, finding);
}

bool is_variable_name(const std::string& name) {
  const auto allowed = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  return !name.empty() && !is_digit(name.front()) && std::ranges::all_of(name, allowed);
}

// Adds a setting to those that are tried together. It must not undo one of them.
void add_without_conflict(Variables& asked, const std::string& name, const std::string& value) {
  std::string earlier = overridden_by(asked, name, value);
  if (value.empty() && asked.contains(name) && !asked.at(name).empty()) earlier = name + '=' + asked.at(name);
  if (!earlier.empty()) {
    throw UserError(
        fmt::format("--together cannot try both {} and {}={}. Leave it out to compare them.", earlier, name, value));
  }
  for (const auto& [changed, whole] : changes_for(asked, name, value)) asked[changed] = whole;
}

}  // namespace

std::vector<Clue> clues_in(const Report& report) {
  std::vector<Clue> clues;
  for (const auto* findings : {&report.findings, &report.not_worth_fixing}) {
    for (const Finding& finding : *findings) {
      const std::string site = describe(finding.site);
      Clue clue{.finding = printable(site.empty() ? finding.rule : finding.rule + " at " + site)};
      for (const Setting* setting : settings_of(finding)) clue.settings.emplace_back(setting->name);
      if (findings == &report.findings || !clue.settings.empty()) clues.push_back(std::move(clue));
    }
  }
  return clues;
}

void pick_settings(const std::vector<Clue>& clues, const Surroundings& surroundings, bool together, Trial& trial) {
  for (const Setting& setting : all_settings()) {
    Candidate candidate{
        .name = std::string(setting.name), .effect = std::string(setting.effect), .trap = std::string(setting.trap)};
    for (const Clue& clue : clues) {
      if (std::ranges::count(clue.settings, setting.name) > 0) add_once(candidate.evidence, clue.finding);
    }
    if (candidate.evidence.empty()) continue;
    if (std::string reason = why_not(setting, surroundings, trial.command); !reason.empty()) {
      trial.skipped.push_back({candidate.name, std::move(reason)});
    } else {
      add_candidate(std::move(candidate), surroundings.environment, std::string(setting.variable),
                    std::string(setting.value), together, trial);
    }
  }
  for (const Clue& clue : clues) {
    if (clue.settings.empty()) add_once(trial.other_findings, clue.finding);
  }
}

void take_own_settings(const std::vector<std::string>& assignments, const Variables& environment, bool together,
                       Trial& trial) {
  Variables asked;
  for (const std::string& assignment : assignments) {
    const std::size_t equals = assignment.find('=');
    const std::string name = assignment.substr(0, equals);
    if (equals == std::string::npos || !is_variable_name(name))
      throw UserError(fmt::format("--env needs NAME=VALUE, not '{}'.", assignment));
    const std::string value = assignment.substr(equals + 1);
    if (const std::string reason = why_useless(environment, trial.command, name, value); !reason.empty())
      throw UserError(fmt::format("--env {} would change nothing. {}", assignment, reason));
    if (together) add_without_conflict(asked, name, value);
    add_candidate({.name = assignment}, environment, name, value, together, trial);
  }
}

std::vector<std::size_t> order_of_round(std::size_t round, std::size_t candidates) {
  std::vector<std::size_t> order(candidates + 1);
  for (std::size_t place = 0; place < order.size(); ++place) order[place] = (place + round / 2) % order.size();
  if (round % 2 == 1) std::ranges::reverse(order);
  return order;
}

}  // namespace memtoll::trial
