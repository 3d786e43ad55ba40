#include "analyzer/pipeline/diff/rule_matches.hpp"

#include <algorithm>
#include <list>

#include "analyzer/model/sites/locate.hpp"
#include "analyzer/model/timeline/group.hpp"

namespace memtoll::diff {
namespace {

using Matches = std::list<const Finding*>;

template <class Test>
const Finding* take(Matches& matches, Test passes) {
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

std::vector<LineSignature> deeds_of(const Run& run, bool complete) {
  std::vector<LineSignature> signatures;
  for (const RuleMatch& rule_match : rule_matches_of(run, complete)) {
    const std::string direction = rule_match.direction();
    // With all calls at hand, a spot only adds the lines that make none, such as those that fault on the host.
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
  Matches matches;
  if (run.events) {
    for (const auto& [key, match] : run.events->matches) matches.push_back(&match);
  }
  std::vector<RuleMatch> rule_matches;
  for (const Finding& finding : run.report.findings) {
    const Finding* own = take(matches, [&](const Finding& match) {
      return match.rule == finding.rule && same_place(match.site, finding.site) &&
             detail_of(match, "direction") == detail_of(finding, "direction");
    });
    rule_matches.push_back(
        {&finding.site, finding.rule, own != nullptr && own_figures ? own : &finding, &finding, true});
  }
  for (const Finding& finding : run.report.findings) {
    for (const Site& site : finding.other_sites) {
      const auto is_member = [&](const Finding& match) {
        return (match.rule == finding.rule || std::ranges::count(finding.other_rules, match.rule) > 0) &&
               same_place(match.site, site);
      };
      if (const Finding* member = take(matches, is_member)) {
        rule_matches.push_back({&site, member->rule, member, &finding});
        continue;
      }
      rule_matches.push_back({&site, finding.rule, nullptr, &finding});
      if (run.events) continue;
      for (const std::string& rule : finding.other_rules) rule_matches.push_back({&site, rule, nullptr, &finding});
    }
  }
  for (const Finding* match : matches) rule_matches.push_back({&match->site, match->rule, match});
  if (run.events) return rule_matches;
  for (const Finding& slight : run.report.not_worth_fixing)
    rule_matches.push_back({&slight.site, slight.rule, &slight});
  return rule_matches;
}

Lines line_up(const Run& before, const Run& after) {
  const bool complete = before.events && after.events;
  return {deeds_of(before, complete), deeds_of(after, complete), complete};
}

bool is_nameless(const Site& site) { return site.file.empty() && site.module.find("+0x") == std::string::npos; }

}  // namespace memtoll::diff
