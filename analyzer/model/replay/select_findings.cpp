#include "analyzer/model/replay/select_findings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/findings/not_seen.hpp"
#include "analyzer/model/replay/limits.hpp"
#include "analyzer/model/replay/pooling.hpp"
#include "analyzer/model/replay/saving_calculator.hpp"

namespace memtoll {
namespace {

// A saving counts as noise unless it reaches all of these thresholds. In the program's loop only the first two apply,
// because a short recording stands for a long job. The last is capped, so that a slow start-up cannot hide a finding.
constexpr Ns kSmallestSaving = kMillisecond;
constexpr double kShareOfItsLoop = 0.015;
constexpr double kShareOfTheActivity = 0.01;
constexpr double kShareOfTheLifetime = 0.0025;
constexpr Ns kMaxLifetimeThreshold = 20 * kMillisecond;
// A wait that takes this share of the run is mentioned even if no fix would save time.
constexpr double kLongWait = 0.05;
// A near miss saves more than the threshold divided by this.
constexpr Ns kNearMiss = 3;
// Each proposal costs a few replays, so only this many are replayed: those with the most time at stake.
constexpr std::size_t kMostProposals = 32;
// Two runs of one program differ, so a saving's range is at least this wide on each side. docs/internals/replay.md
// gives the measurement.
constexpr double kSpreadOfGpuTime = 0.1;
constexpr double kSpreadOfHostTime = 0.2;

void deduct(Saving& saving, const Estimate<Ns>& cost) {
  saving.expected = std::max<Ns>(0, saving.expected - cost.expected);
  saving.low = std::clamp<Ns>(saving.low - cost.low, 0, saving.expected);
  saving.high = std::max(saving.high - cost.high, saving.expected);
}

// A long job does not feel what a fix to its loop costs once, so that cost must not decide whether the fix is reported.
void set_aside_setup(Proposal& proposal) {
  if (proposal.finding.phase != Phase::loop || proposal.finding.steps == 0 || proposal.cost_grows) return;
  constexpr std::uint64_t kRare = 16;  // A few calls in a long loop may never come again.
  if (proposal.finding.count < std::min(kRare, proposal.finding.steps / 2)) return;
  for (const Bound bound : kBounds) {
    proposal.setup[bound] = std::max<Ns>(0, proposal.edits[bound].cost);
    proposal.edits[bound].cost -= proposal.setup[bound];
  }
}

class FindingSelector {
 public:
  FindingSelector(const Timeline& timeline, Ns lifetime, const std::vector<Proposal>& proposals)
      : timeline_(timeline),
        proposals_(proposals),
        calculator_(timeline, proposals),
        noise_(std::max(to_ns(kShareOfTheActivity * timeline.timed_length(timeline.active)),
                        std::clamp(to_ns(kShareOfTheLifetime * lifetime), kSmallestSaving, kMaxLifetimeThreshold))) {}

  Ns noise() const { return noise_; }

  SelectedFindings decide() {
    Selection proven;
    Selection suspected;
    // A faster input lifts the limit on other fixes, but nobody knows how far. So those are priced without it.
    Selection inputs;
    for (std::size_t at = 0; at < proposals_.size(); ++at)
      (finding(at).suspected ? suspected : speeds_up_input(at) ? inputs : proven).push_back(at);
    for (const std::size_t at : proven) calculator_.request({at});
    std::ranges::stable_sort(proven, std::greater(), [&](std::size_t at) { return calculator_.gain({}, {at}); });
    request_in_turn(proven, suspected);
    for (const std::size_t at : proven) consider(at);
    consider_rejected_again();
    // Stalls without a known fix join a bundle only if it pays nothing without them.
    consider_rejected_together(false);
    consider_rejected_together(true);
    consider_rejected_again();
    before_inputs_ = chosen();
    for (const std::size_t at : inputs) consider(at);

    Selection made;
    for (const Selection& bundle : bundles_) {
      for (const Bound bound : kBounds) calculator_.request(made + bundle, bound);
      made = made + bundle;
    }
    for (const std::size_t at : suspected) calculator_.request(made + Selection{at}, Bound::high);
    return priced_in_turn(suspected);
  }

 private:
  // Queues the replays that will probably be needed. A fix that saves time alone usually still does after the others.
  void request_in_turn(const Selection& ranked, const Selection& suspected) {
    Selection made;
    for (const std::size_t at : ranked) {
      if (conflicts(made, at)) continue;
      calculator_.request(made + Selection{at});
      if (!exceeds_noise({at}, calculator_.gain({}, {at}))) continue;
      for (const Bound bound : kBounds) {
        calculator_.request(made, bound);
        calculator_.request(made + Selection{at}, bound);
      }
      made.push_back(at);
    }
    for (const std::size_t at : suspected) calculator_.request(made + Selection{at}, Bound::high);
  }

  SelectedFindings priced_in_turn(const Selection& suspected) {
    SelectedFindings selected;
    Selection made;
    for (const Selection& bundle : bundles_) {
      selected.findings.push_back(priced(made, bundle));
      selected.evidence.push_back(groups_of(bundle));
      selected.head_starts.push_back(head_starts(made, bundle));
      made = made + bundle;
      selected.saving += selected.findings.back().saving;
    }
    for (const std::size_t at : suspected) {
      if (!proposals_[at].always_report && !exceeds_noise({at}, calculator_.gain(made, {at}, Bound::high))) continue;
      selected.findings.push_back(ceiling_of(made, at));
      selected.head_starts.push_back({.high = calculator_.head_starts(made, {at}, Bound::high)});
      Estimate<std::vector<Ns>>& sooner = selected.head_starts.back();
      sooner.low = sooner.expected = std::vector<Ns>(sooner.high.size());
      selected.evidence.push_back(groups_of({at}));
    }
    Selection named = made;
    for (const std::size_t at : rejected_) {
      const Loop* loop = main_loop_of(finding(at));
      const Ns long_wait =
          std::max(loop != nullptr ? kSmallestSaving : noise_,
                   to_ns(kLongWait * timeline_.timed_length(loop != nullptr ? loop->span() : timeline_.active)));
      if (conflicts(named, at)) continue;
      if (proposals_[at].at_stake < long_wait && !proposals_[at].always_list && !is_hidden_near_miss(at)) continue;
      selected.not_worth_fixing.push_back(priced(before_inputs_, {at}));
      selected.head_starts.push_back(head_starts(before_inputs_, {at}));
      selected.evidence.push_back(groups_of({at}));
      named.push_back(at);
    }
    return selected;
  }

  Estimate<std::vector<Ns>> head_starts(const Selection& made, const Selection& bundle) {
    Estimate<std::vector<Ns>> sooner;
    for (const Bound bound : kBounds) sooner[bound] = calculator_.head_starts(made, bundle, bound);
    return sooner;
  }

  const Finding& finding(std::size_t at) const { return proposals_[at].finding; }
  bool speeds_up_input(std::size_t at) const { return proposals_[at].edits.high.changes_host(); }

  std::vector<GroupId> groups_of(const Selection& bundle) const {
    std::vector<GroupId> groups;
    for (const std::size_t at : bundle) {
      for (const auto& [group, edit] : proposals_[at].edits.high.by_group) groups.push_back(group);
      if (!finding(at).suspected) continue;
      for (const auto& [group, saved] : proposals_[at].edits.high.gaps) groups.push_back(group);
    }
    return groups;
  }

  Selection chosen(const Selection* but = nullptr) const {
    Selection all;
    for (const Selection& bundle : bundles_) {
      if (&bundle != but) all = all + bundle;
    }
    return all;
  }

  // Two rules can match the same calls. Only the one that saves more is then reported.
  bool conflicts(const Selection& selection, std::size_t at) const {
    return std::ranges::any_of(selection, [&](std::size_t other) {
      return std::ranges::any_of(proposals_[at].edits.high.by_group, [&](const auto& edit) {
        return proposals_[other].edits.high.by_group.contains(edit.first);
      });
    });
  }

  const Loop* main_loop_of(const Finding& found) const {
    return found.phase == Phase::loop ? timeline_.loop() : nullptr;
  }

  bool exceeds_noise(const Selection& bundle, Ns gain) const {
    if (const Loop* loop = main_loop_of(finding(bundle.front())))
      return gain >= std::max(kSmallestSaving, to_ns(kShareOfItsLoop * timeline_.timed_length(loop->span())));
    return gain >= std::max(noise_, to_ns(kShareOfItsLoop * timeline_.timed_length(finding(bundle.front()).span)));
  }

  void consider(std::size_t at) {
    if (conflicts(chosen(), at)) return;
    if (proposals_[at].always_report || exceeds_noise({at}, calculator_.gain(chosen(), {at}))) {
      choose({at});
    } else {
      rejected_.push_back(at);
    }
  }

  // A fix that was chosen later can have uncovered a wait that saved nothing before.
  void consider_rejected_again() {
    for (const std::size_t at : rejected_) {
      if (!conflicts(chosen(), at)) calculator_.request(chosen() + Selection{at});
    }
    for (const std::size_t at : std::exchange(rejected_, {})) consider(at);
  }

  // Accepts the bundle. It is joined to an earlier one if most of what the two save needs both.
  void choose(const Selection& bundle) {
    if (!speeds_up_input(bundle.front()) && calculator_.gain(chosen(), bundle) > 2 * calculator_.gain({}, bundle)) {
      for (Selection& earlier : bundles_) {
        if (finding(earlier.front()).phase != finding(bundle.front()).phase) continue;
        const Selection rest = chosen(&earlier);
        if (calculator_.gain(rest, earlier + bundle) >
            2 * (calculator_.gain(rest, earlier) + calculator_.gain(rest, bundle))) {
          earlier = earlier + bundle;
          return;
        }
      }
    }
    bundles_.push_back(bundle);
  }

  // Tries the rejected proposals as one bundle. With two waits in a loop, removing either one may save nothing, while
  // removing both saves a lot.
  void consider_rejected_together(bool also_without_fix) {
    const Selection made = chosen();
    Selection bundle;
    Ns apart = 0;
    for (const std::size_t at : rejected_) {
      if (proposals_[at].edits.expected.by_group.empty() || proposals_[at].edits.expected.cost > 0) continue;
      if (proposals_[at].setup.expected > 0 || (timeline_.loop() != nullptr && finding(at).phase != Phase::loop))
        continue;
      if (conflicts(made + bundle, at) || (finding(at).no_known_fix && !also_without_fix)) continue;
      bundle.push_back(at);
      apart += std::max<Ns>(0, calculator_.gain(made, {at}));
    }
    if (bundle.empty()) return;
    const Ns together = calculator_.gain(made, bundle);
    if (together < kSmallestSaving || together <= 2 * apart) return;
    for (const std::size_t at : Selection(bundle)) {
      Selection without = bundle;
      std::erase(without, at);
      if (calculator_.gain(made, without) >= together - together / 10) bundle = without;
    }
    if (exceeds_noise(bundle, calculator_.gain(made, bundle))) choose(bundle);
  }

  // A suspected finding rests on a guess, so it promises nothing. Its replay gives only the most that it could save.
  Finding ceiling_of(const Selection& made, std::size_t at) {
    Finding result = finding(at);
    const Ns most = std::min(length(timeline_.active), proposals_[at].ceiling);
    result.saving.high = std::clamp<Ns>(calculator_.gain(made, {at}, Bound::high), 0, most);
    set_step_saving(result);
    deduct(result.saving, proposals_[at].setup);
    return result;
  }

  Ns most_for(const Selection& made, std::size_t at) {
    Selection same_phase = made;
    std::erase_if(same_phase, [&](std::size_t other) { return finding(other).phase != finding(at).phase; });
    const Ns used = proposals_[at].shares_ceiling ? std::max<Ns>(0, calculator_.gain({}, same_phase)) : 0;
    return std::clamp<Ns>(proposals_[at].ceiling - used, 0, length(timeline_.active));
  }

  // A fix that takes less than its due because others came first may be the one that the user prefers.
  static void note_saving_alone(Ns alone, Finding& result) {
    if (alone < kSmallestSaving || 2 * alone < 3 * result.saving.expected) return;
    result.details["alone_ns"] = alone;
    const std::string time =
        result.steps > 0 ? format_duration(alone / static_cast<Ns>(result.steps)) + " a step" : format_duration(alone);
    result.why += fmt::format(" Without the other fixes, this one saves about {}.", time);
  }

  // A sync inside a library is one that its user cannot see, so it is named even if it falls a little short.
  bool is_hidden_near_miss(std::size_t at) {
    return finding(at).site.library && finding(at).waited > 0 && main_loop_of(finding(at)) != nullptr &&
           exceeds_noise({at}, kNearMiss * calculator_.gain(before_inputs_, {at}));
  }

  static void set_step_saving(Finding& result) {
    if (result.steps > 0)
      result.step_saving = result.saving.scaled(1 / static_cast<double>(result.steps)).at_most(result.step_time);
  }

  Finding priced(const Selection& made, const Selection& bundle) {
    const std::size_t lead = *std::ranges::max_element(bundle, {}, [&](std::size_t at) {
      // A copy explains more than a bare wait.
      return std::tuple(!finding(at).no_known_fix, finding(at).bytes > 0, proposals_[at].at_stake);
    });
    Finding result = finding(lead);
    for (const std::size_t at : bundle) {
      if (at != lead) add_partner(result, finding(at));
    }

    const Ns most = most_for(made, lead);
    for (const Bound bound : kBounds) {
      calculator_.request(made, bound);
      calculator_.request(made + bundle, bound);
    }
    const auto gain = [&](Bound bound) { return std::clamp<Ns>(calculator_.gain(made, bundle, bound), 0, most); };
    const Ns expected = gain(Bound::expected);
    const auto [low, high] = std::minmax({gain(Bound::low), expected, gain(Bound::high)});
    const double on_host = std::min(1.0, share(result.blocked, expected));
    const Ns spread = to_ns(std::lerp(kSpreadOfGpuTime, kSpreadOfHostTime, on_host) * expected);
    result.saving = {std::min(low, expected - spread), expected, std::min(most, std::max(high, expected + spread))};
    const Ns alone = std::max<Ns>(0, calculator_.gain({}, bundle));
    result.needs_earlier = expected >= kSmallestSaving && expected > 2 * alone;
    result.saving.low = std::min(result.saving.low, alone);  // The user may make only this fix.
    note_saving_alone(std::min(alone, proposals_[lead].ceiling), result);
    explain_limits(timeline_, calculator_, made, bundle, result);
    set_step_saving(result);
    for (const std::size_t at : bundle) deduct(result.saving, proposals_[at].setup);
    return result;
  }

  const Timeline& timeline_;
  const std::vector<Proposal>& proposals_;
  SavingCalculator calculator_;
  Ns noise_;
  std::vector<Selection> bundles_;
  Selection rejected_;
  Selection before_inputs_;
};

NotSeen unpriced_sites(std::size_t count, Ns at_stake) {
  return {.what = fmt::format("what a fix would save at {}", counted(count, "more place")),
          .code = std::string(gap_code::unpriced_sites),
          .reason = fmt::format("memtoll prices only the {} candidates with the most time at stake. The others have {} "
                                "at stake together, and are in no saving.",
                                kMostProposals, format_duration(at_stake)),
          .next_step = "Fix the findings above and record again, or look at one part with --nvtx, --from and --to."};
}

}  // namespace

SelectedFindings select_findings(const Timeline& timeline, Ns lifetime, std::vector<Proposal> proposals) {
  proposals = pool_minor_sites(std::move(proposals), timeline.timed_length(timeline.active));
  std::ranges::for_each(proposals, set_aside_setup);
  const std::size_t left_out = proposals.size() - std::min(proposals.size(), kMostProposals);
  Ns at_stake = 0;
  if (left_out > 0) {
    std::ranges::stable_sort(proposals, std::greater(), [](const Proposal& proposal) {
      return std::pair(proposal.always_report, proposal.at_stake);
    });
    for (; proposals.size() > kMostProposals; proposals.pop_back()) accumulate(at_stake, proposals.back().at_stake);
  }
  FindingSelector selector(timeline, lifetime, proposals);
  SelectedFindings selected = selector.decide();
  if (at_stake >= selector.noise()) selected.unpriced = unpriced_sites(left_out, at_stake);
  return selected;
}

}  // namespace memtoll
