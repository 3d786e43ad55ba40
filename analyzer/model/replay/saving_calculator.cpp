#include "analyzer/model/replay/saving_calculator.hpp"

#include <algorithm>

#include "analyzer/base/arithmetic.hpp"

namespace memtoll {

Selection operator+(Selection first, const Selection& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Ns SavingCalculator::gain(const Selection& made, const Selection& added, Bound bound) {
  request(made, bound);
  request(made + added, bound);
  return replayed(made, bound).end - replayed(made + added, bound).end;
}

Ns SavingCalculator::unpaced_gain(const Selection& made, const Selection& added) {
  request(made + added, Bound::expected, true);
  return replayed(made, Bound::expected, true).end - replayed(made + added, Bound::expected, true).end;
}

std::vector<Ns> SavingCalculator::head_starts(const Selection& made, const Selection& added, Bound bound) {
  std::vector<Ns> sooner = replayed(made, bound).arrivals;
  std::ranges::transform(sooner, replayed(made + added, bound).arrivals, sooner.begin(), std::minus());
  return sooner;
}

const Scenario& SavingCalculator::replayed(const Selection& selection, Bound bound, bool unpaced) {
  request(selection, bound, unpaced);
  const Key key = key_of(selection, bound, unpaced);
  if (pending_.contains(key)) replay_pending();
  return results_.at(key);
}

void SavingCalculator::replay_pending() {
  std::vector<Scenario> scenarios;
  for (const Key& key : pending_) scenarios.push_back({combined(key), std::get<Bound>(key), std::get<bool>(key)});
  replay(timeline_, scenarios);
  auto scenario = scenarios.begin();
  for (const Key& key : pending_) {
    scenario->edits = {};
    results_[key] = std::move(*scenario++);
  }
  pending_.clear();
}

void SavingCalculator::request(const Selection& selection, Bound bound, bool unpaced) {
  Key key = key_of(selection, bound, unpaced);
  if (!results_.contains(key)) pending_.insert(std::move(key));
}

SavingCalculator::Key SavingCalculator::key_of(Selection selection, Bound bound, bool unpaced) const {
  std::erase_if(selection, [&](std::size_t index) {
    const TimelineEdits& edits = proposals_[index].edits[bound];
    return edits.by_group.empty() && !edits.changes_host() && edits.cost == 0;
  });
  return {std::move(selection), bound, unpaced};
}

TimelineEdits SavingCalculator::combined(const Key& key) const {
  TimelineEdits together;
  for (const std::size_t index : std::get<Selection>(key)) {
    const TimelineEdits& edits = proposals_[index].edits[std::get<Bound>(key)];
    for (const auto& [group, edit] : edits.by_group) together.by_group[group] = edit;
    for (const auto& [group, saved] : edits.gaps) accumulate(together.gaps[group], saved);
    together.ready.insert(edits.ready.begin(), edits.ready.end());
    accumulate(together.cost, edits.cost);
  }
  return together;
}

}  // namespace memtoll
