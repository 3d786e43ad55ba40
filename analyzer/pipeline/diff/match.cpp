#include "analyzer/pipeline/diff/match.hpp"

#include <algorithm>
#include <functional>
#include <list>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "analyzer/base/text.hpp"
#include "analyzer/pipeline/diff/rule_matches.hpp"

namespace memtoll::diff {
namespace {

bool same_way(const RuleMatch& a, const RuleMatch& b) {
  return a.direction() == b.direction() || a.direction().empty() || b.direction().empty();
}

// A library's lines move from one version to the next, so only its files and functions are compared. A site without a
// library line may be from a release that did not record one, and so fits any.
bool same_library(const Site& a, const Site& b) {
  return !a.library || !b.library ||
         (base_name(a.library->file) == base_name(b.library->file) && a.library->function == b.library->function);
}

std::uint32_t library_line_of(const Site& site) { return site.library ? site.library->line : 0; }

// It comes from a run without a loop or from an older release, and so may stand for calls of any phase.
bool spans_phases(const RuleMatch& rule_match) { return !rule_match.source().phase && !rule_match.source().once; }

// What a line does in every step is another problem than what it does once. But two runs can differ in which loop is
// the main one, or in whether one was found, so calls that are still about as many stay the same problem.
bool same_recurrence(const RuleMatch& before, const RuleMatch& after) {
  const Finding &was = before.source(), &now = after.source();
  if (is_in_steps(was) == is_in_steps(now) || spans_phases(before) || spans_phases(after)) return true;
  if (is_in_steps(was)) return 2 * now.count >= was.count;
  const bool is_one_off = was.once && was.phase;
  return !is_one_off && now.count <= was.count + was.count / 10 &&
         (same_size(before.size(), after.size()) || has_no_location(*before.site));
}

bool look_alike(const RuleMatch& a, const RuleMatch& b) {
  return same_recurrence(a, b) && same_size(a.size(), b.size()) && a.rule == b.rule && a.direction() == b.direction() &&
         a.site->via == b.site->via && same_library(*a.site, *b.site) && (a.size() > 0 || a.api() == b.api());
}

int closeness(const RuleMatch& a, const RuleMatch& b) {
  const auto points = [](bool holds, int worth) { return holds ? worth : 0; };
  return points(a.direction() == b.direction(), 128) + points(a.site->via == b.site->via, 64) +
         points(a.source().phase == b.source().phase, 32) +
         points(library_line_of(*a.site) == library_line_of(*b.site), 16) + points(same_size(a.size(), b.size()), 8) +
         points(a.count() == b.count(), 4) + points(a.site->function == b.site->function, 2) +
         points(a.finding != nullptr && b.finding != nullptr, 1);
}

class Matcher {
 public:
  Matcher(const Run& before, const Run& after, const Lines& lines)
      : lines_(lines),
        complete_(before.events && after.events),
        before_(rule_matches_of(before, complete_)),
        after_(rule_matches_of(after, complete_)) {
    for (const RuleMatch& rule_match : after_) after_by_line_[Lines::line_of(*rule_match.site)].push_back(&rule_match);
    link_same_lines();
    link_split_by_phase();
    link_split_by_library();
    link_moved();
    link_without_lines();
    link_other_rules();
  }

  std::vector<Match> matches(const Run& before, const Run& after) const {
    std::vector<Match> all;
    std::map<const Finding*, std::size_t> match_of;
    for (const Finding& finding : before.report.findings) {
      match_of[&finding] = all.size();
      all.push_back({.before = {&finding}});
    }
    // A finding is identified by its main site. If that site is new, so is the finding, whatever was pooled with it.
    std::set<const Finding*> known;
    for (const Link& link : links_) {
      if (link.reported() && link.after->is_main_site) known.insert(link.after->finding);
    }
    for (const Finding& finding : after.report.findings) {
      match_of[&finding] = all.size();
      all.push_back({.after = {&finding}});
    }
    for (const Link& link : links_) {
      if (!link.reported() || !known.contains(link.after->finding)) continue;
      if (!link.after->is_main_site && (link.before->figures == nullptr || link.after->figures == nullptr) &&
          !link.before->is_main_site) {
        continue;  // Two findings can name the same wait.
      }
      join(all, match_of, link);
    }
    for (const Link& link : links_) note_unreported(all, match_of, link);
    note_findings_in_steps(all, match_of);
    std::erase_if(all, [](const Match& match) { return match.before.empty() && match.after.empty(); });
    for (Match& match : all) match.certain = match.certain && !has_twin(match);
    return all;
  }

 private:
  struct Link {
    const RuleMatch* before;
    const RuleMatch* after;
    bool certain;
    bool maybe_replaced;

    bool reported() const { return before->finding != nullptr && after->finding != nullptr; }
  };
  // What two rule matches must have in common in one round of link_moved(), beyond looking alike.
  struct MustShare {
    bool count = false;
    bool function = false;
  };
  using RuleMatches = std::vector<const RuleMatch*>;

  // AFTER's rule matches on the line that corresponds to this one's.
  RuleMatches on_its_line(const RuleMatch& before) const {
    const std::optional<Lines::Line> line = lines_.line_in_after(*before.site);
    const auto found = line ? after_by_line_.find(*line) : after_by_line_.end();
    RuleMatches rule_matches = found == after_by_line_.end() ? RuleMatches() : found->second;
    std::erase_if(rule_matches, [&](const RuleMatch* after) {
      return !same_way(before, *after) || !same_library(*before.site, *after->site);
    });
    return rule_matches;
  }

  // Whether the same line does the same work in the other run, in which case the match cannot have moved.
  bool stayed(const RuleMatch& rule_match, bool is_before) const {
    return is_before ? lines_.exists_in_after(*rule_match.site) : lines_.exists_in_before(*rule_match.site);
  }

  void link(const RuleMatch& a, const RuleMatch& b, bool certain) {
    const bool comparable = a.site->library.has_value() == b.site->library.has_value();  // Else one may be a mean.
    const bool resized = comparable && a.has_own_size() && b.has_own_size() && !same_size(a.size(), b.size());
    const bool replaced = certain && resized && a.site->line != 0 && !lines_.moved_with_neighbours(*a.site);
    links_.push_back({&a, &b, certain && !replaced, replaced});
    linked_.insert({&a, &b});
  }

  // Links matches of the same rule on the same line, one to one and the most similar first.
  void link_same_lines() {
    std::multimap<int, std::pair<const RuleMatch*, const RuleMatch*>, std::greater<>> candidates;
    for (const RuleMatch& a : before_) {
      for (const RuleMatch* b : on_its_line(a)) {
        if (a.rule == b->rule && same_recurrence(a, *b)) candidates.emplace(closeness(a, *b), std::pair(&a, b));
      }
    }
    for (const auto& [score, pair] : candidates) {
      if (!linked_.contains(pair.first) && !linked_.contains(pair.second)) link(*pair.first, *pair.second, true);
    }
  }

  // If only one run has phases, one match of the other stands for all that the line does in any of them.
  void link_split_by_phase() {
    for (const RuleMatch& a : before_) {
      for (const RuleMatch* b : on_its_line(a)) {
        const bool is_split = (spans_phases(a) && b->source().phase) || (spans_phases(*b) && a.source().phase);
        const RuleMatch* part = spans_phases(a) ? b : &a;
        if (is_split && a.rule == b->rule && a.site->via == b->site->via && !linked_.contains(part)) link(a, *b, true);
      }
    }
  }

  // A release that did not record library lines has one match for all that a line does through one operation.
  void link_split_by_library() {
    for (const RuleMatch& a : before_) {
      for (const RuleMatch* b : on_its_line(a)) {
        const bool is_split = !complete_ && a.site->library.has_value() != b->site->library.has_value();
        const RuleMatch* part = a.site->library ? &a : b;
        const bool alike = a.rule == b->rule && a.site->via == b->site->via && same_recurrence(a, *b);
        if (is_split && alike && !linked_.contains(part)) link(a, *b, true);
      }
    }
  }

  // Two matches that look alike may be one call that was reordered within its function, or whose function or file was
  // renamed. They must share their count or their function. The strictest round comes first.
  void link_moved() {
    constexpr MustShare kRounds[] = {{.count = true, .function = true}, {.count = true}, {.function = true}};
    for (const MustShare shared : kRounds) {
      link_moved(shared, /*only_reported=*/true);
      link_moved(shared, /*only_reported=*/false);
    }
  }

  void link_moved(MustShare shared, bool only_reported) {
    const auto is_open = [&](const RuleMatch& rule_match, bool is_before) {
      return (!only_reported || rule_match.finding != nullptr) && !linked_.contains(&rule_match) &&
             !stayed(rule_match, is_before);
    };
    const auto key_of = [&](const RuleMatch& rule_match, Lines::Function function) {
      if (shared.count) function.first.clear();  // If the counts are equal, the file may differ.
      if (!shared.function) function.second.clear();
      return std::tuple(rule_match.rule, rule_match.direction(), rule_match.site->via,
                        shared.count ? rule_match.count() : 0, function);
    };
    std::map<decltype(key_of({}, {})), std::list<const RuleMatch*>> open;
    for (const RuleMatch& b : after_) {
      if (is_open(b, false)) open[key_of(b, Lines::line_of(*b.site).first)].push_back(&b);
    }
    for (const RuleMatch& a : before_) {
      if (open.empty() || !is_open(a, true)) continue;
      std::list<const RuleMatch*>& others = open[key_of(a, lines_.line_in_before(*a.site).first)];
      const auto b = std::ranges::find_if(others, [&](const RuleMatch* other) { return look_alike(a, *other); });
      if (b == others.end()) continue;
      link(a, **b, false);
      others.erase(b);
    }
  }

  // If one run has no stack or no debug information, one of its matches can stand for many of the other's.
  void link_without_lines() {
    const auto is_open = [&](const RuleMatch& rule_match, bool is_before) {
      return !linked_.contains(&rule_match) && (has_no_location(*rule_match.site) || !stayed(rule_match, is_before));
    };
    struct Candidates {
      RuleMatches all;
      RuleMatches nameless;
      std::map<std::pair<std::string, bool>, RuleMatches> by_function;  // And by whether they have a file.
    };
    std::map<std::pair<std::string, std::string>, Candidates> by_rule_and_direction;
    for (const RuleMatch& b : after_) {
      if (!is_open(b, false)) continue;
      Candidates& candidates = by_rule_and_direction[{b.rule, b.direction()}];
      candidates.all.push_back(&b);
      (has_no_location(*b.site) ? candidates.nameless
                                : candidates.by_function[{b.site->function, !b.site->file.empty()}])
          .push_back(&b);
    }
    for (const RuleMatch& a : before_) {
      if (!is_open(a, true)) continue;
      Candidates& candidates = by_rule_and_direction[{a.rule, a.direction()}];
      RuleMatches fitting;
      std::ranges::merge(candidates.nameless, candidates.by_function[{a.site->function, a.site->file.empty()}],
                         std::back_inserter(fitting));
      for (const RuleMatch* b : has_no_location(*a.site) ? candidates.all : fitting) {
        if (same_recurrence(a, *b)) link(a, *b, false);
      }
    }
  }

  // Links findings of different rules on the same line. A suspected finding is never linked with a proven one.
  void link_other_rules() {
    std::set<const RuleMatch*> reported;
    for (const Link& link : links_) {
      if (link.reported()) reported.insert({link.before, link.after});
    }
    const auto is_open = [&](const RuleMatch& rule_match) {
      return rule_match.finding != nullptr && rule_match.figures != nullptr && !reported.contains(&rule_match);
    };
    for (const RuleMatch& a : before_) {
      if (!is_open(a)) continue;
      for (const RuleMatch* b : on_its_line(a)) {
        if (!is_open(a) || !is_open(*b) || a.finding->suspected != b->finding->suspected || !same_recurrence(a, *b))
          continue;
        link(a, *b, true);
        reported.insert({&a, b});
      }
    }
  }

  static void join(std::vector<Match>& all, std::map<const Finding*, std::size_t>& match_of, const Link& link) {
    const std::size_t one = match_of[link.before->finding], other = match_of[link.after->finding];
    Match& kept = all[std::min(one, other)];
    kept.certain = kept.certain && link.certain;
    kept.maybe_replaced = kept.maybe_replaced || (link.maybe_replaced && link.after->is_main_site);
    if (one == other) return;
    const Match dropped = std::exchange(all[std::max(one, other)], {});
    kept.certain = kept.certain && dropped.certain;
    kept.maybe_replaced = kept.maybe_replaced || dropped.maybe_replaced;
    for (const auto side : {&Match::before, &Match::after}) {
      for (const Finding* finding : dropped.*side) {
        (kept.*side).push_back(finding);
        match_of[finding] = std::min(one, other);
      }
      std::ranges::sort(kept.*side);
    }
  }

  static void note_unreported(std::vector<Match>& all, std::map<const Finding*, std::size_t>& match_of,
                              const Link& link) {
    if (link.before->rule != link.after->rule) return;
    if (link.reported() && match_of[link.before->finding] == match_of[link.after->finding]) return;
    for (const auto& [own, other] : {std::pair(link.before, link.after), std::pair(link.after, link.before)}) {
      if (own->finding == nullptr || own->figures == nullptr) continue;
      Match& match = all[match_of[own->finding]];
      if (own == link.after && (!own->is_main_site || !match.before.empty())) continue;
      if (match.unreported == nullptr || own->is_main_site)
        match.unreported = other->figures != nullptr ? other->figures : other->finding;
      match.certain = match.certain && link.certain;
    }
  }

  void note_findings_in_steps(std::vector<Match>& all, std::map<const Finding*, std::size_t>& match_of) const {
    for (const RuleMatch& a : before_) {
      if (a.finding == nullptr || a.finding->suspected || !is_in_steps(a.source())) continue;
      for (const RuleMatch* b : on_its_line(a)) {
        if (!b->is_main_site || !b->source().phase || is_in_steps(b->source())) continue;
        Match& match = all[match_of[b->finding]];
        if (match.before.empty() && a.rule == b->rule) match.in_steps_before = a.finding;
      }
    }
  }

  // Whether a finding was removed or added together with its call, while an identical one remains. Only line numbers
  // then tell which of the two it was, so the match is uncertain.
  bool has_twin(const Match& match) const {
    const bool gone = match.after.empty();
    if (!gone && !match.before.empty()) return false;
    const Finding* finding = gone ? match.before.front() : match.after.front();
    if (gone ? lines_.exists_in_after(finding->site) : lines_.exists_in_before(finding->site)) return false;
    const std::vector<RuleMatch>& rule_matches = gone ? before_ : after_;
    const RuleMatch& own = *std::ranges::find(rule_matches, finding, &RuleMatch::finding);
    return std::ranges::any_of(rule_matches, [&](const RuleMatch& other) {
      return &other != &own && linked_.contains(&other) && look_alike(own, other) && own.count() == other.count() &&
             own.site->file == other.site->file && own.site->function == other.site->function;
    });
  }

  const Lines& lines_;
  bool complete_;
  std::vector<RuleMatch> before_;
  std::vector<RuleMatch> after_;
  std::map<Lines::Line, RuleMatches> after_by_line_;
  std::vector<Link> links_;
  std::set<const RuleMatch*> linked_;
};

}  // namespace

std::vector<Match> match_findings(const Run& before, const Run& after, const Lines& lines) {
  return Matcher(before, after, lines).matches(before, after);
}

}  // namespace memtoll::diff
