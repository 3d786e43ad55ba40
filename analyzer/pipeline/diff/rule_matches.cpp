#include "analyzer/pipeline/diff/rule_matches.hpp"

#include <algorithm>
#include <list>
#include <set>

#include "analyzer/model/sites/locate.hpp"
#include "analyzer/model/timeline/group.hpp"

namespace memtoll::diff {
namespace {

using UnclaimedMatches = std::list<const Finding*>;

template <class Test>
const Finding* take_first(UnclaimedMatches& matches, Test passes) {
  const auto found = std::ranges::find_if(matches, [&](const Finding* match) { return passes(*match); });
  if (found == matches.end()) return nullptr;
  const Finding* match = *found;
  matches.erase(found);
  return match;
}

bool same_place(const Site& a, const Site& b) {
  return a.line == b.line && a.via == b.via && site_key(a) == site_key(b);
}

std::string kind_of(const Calls& calls) {
  if (calls.is_copy) return std::string(word(calls.direction));
  if (!calls.kernel.empty()) return calls.kernel;
  return is_wait(calls.role) ? "wait" : calls.api;
}

std::vector<LineSignature> signatures_of(const Run& run, bool complete) {
  std::vector<LineSignature> signatures;
  std::set<std::string> proven;
  for (const Finding& finding : run.report.findings) {
    if (!finding.suspected) proven.insert(site_key(finding.site));
  }
  for (const RuleMatch& rule_match : rule_matches_of(run, complete)) {
    // A guess such as an idle GPU fits any line, so it must not outvote the size of the line's copies.
    if (rule_match.source().suspected && proven.contains(site_key(*rule_match.site))) continue;
    const std::string direction = rule_match.direction();
    // If every call is known, rule matches add only the lines that make no call, such as those that fault on the host.
    if (complete && !rule_match.api().empty()) continue;
    if (!direction.empty())
      signatures.push_back(
          {rule_match.site, direction, rule_match.api(), rule_match.rule, rule_match.size(), rule_match.count()});
    if (!rule_match.api().empty())
      signatures.push_back({rule_match.site, rule_match.api(), rule_match.api(), rule_match.rule, rule_match.size(),
                            rule_match.count()});
    if (rule_match.figures == nullptr && complete) continue;

    signatures.push_back({rule_match.site, rule_match.rule, rule_match.api(), "",
                          rule_match.has_own_size() ? rule_match.size() : std::nullopt, rule_match.count()});
  }
  if (!complete) return signatures;
  for (const auto& [key, calls] : run.events->calls) {
    const std::uint64_t size = is_wait(calls.role) || calls.count == 0 ? 0 : calls.bytes / calls.count;
    signatures.push_back(
        {&calls.site, kind_of(calls), calls.api, std::string(word(calls.host_memory)), size, calls.count});
  }
  return signatures;
}

}  // namespace

std::optional<std::uint64_t> RuleMatch::size() const {
  if (figures == nullptr) return std::nullopt;
  return figures->count == 0 ? 0 : figures->bytes / figures->count;
}

std::vector<RuleMatch> rule_matches_of(const Run& run, bool own_figures) {
  UnclaimedMatches matches;
  if (run.events) {
    for (const auto& [key, match] : run.events->matches) matches.push_back(&match);
  }
  std::vector<RuleMatch> rule_matches;
  for (const Finding& finding : run.report.findings) {
    const Finding* own = take_first(matches, [&](const Finding& match) {
      return match.rule == finding.rule && same_place(match.site, finding.site) && match.phase == finding.phase &&
             match.once == finding.once && detail_of(match, "direction") == detail_of(finding, "direction");
    });
    rule_matches.push_back(
        {&finding.site, finding.rule, own != nullptr && own_figures ? own : &finding, &finding, true});
  }
  for (const Finding& finding : run.report.findings) {
    for (const Site& site : finding.other_sites) {
      const auto is_pooled = [&](const Finding& match) {
        return (match.rule == finding.rule || std::ranges::count(finding.other_rules, match.rule) > 0) &&
               same_place(match.site, site) && match.phase == finding.phase;
      };
      if (const Finding* pooled = take_first(matches, is_pooled)) {
        rule_matches.push_back({&site, pooled->rule, pooled, &finding});
        continue;
      }
      rule_matches.push_back({&site, finding.rule, nullptr, &finding});
      if (run.events) continue;
      for (const std::string& rule : finding.other_rules) rule_matches.push_back({&site, rule, nullptr, &finding});
    }
  }
  for (const Finding* match : matches) rule_matches.push_back({&match->site, match->rule, match});
  if (run.events) return rule_matches;
  for (const Finding& minor : run.report.not_worth_fixing) rule_matches.push_back({&minor.site, minor.rule, &minor});
  return rule_matches;
}

Lines align_lines(const Run& before, const Run& after) {
  const bool complete = before.events && after.events;
  return {signatures_of(before, complete), signatures_of(after, complete), complete};
}

bool has_no_location(const Site& site) { return site.file.empty() && site.module.find("+0x") == std::string::npos; }

}  // namespace memtoll::diff
