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

std::vector<Ns> SavingCalculator::head_starts(const Selection& made, const Selection& added, Bound bound) {
  std::vector<Ns> sooner = replayed(made, bound).arrivals;
  std::ranges::transform(sooner, replayed(made + added, bound).arrivals, sooner.begin(), std::minus());
  return sooner;
}

const Scenario& SavingCalculator::replayed(const Selection& selection, Bound bound) {
  request(selection, bound);
  std::optional<Scenario>& result = results_[key_of(selection, bound)];
  if (!result) replay_pending();
  return result ? *result : result.emplace();
}

void SavingCalculator::replay_pending() {
  std::vector<Scenario> scenarios;
  for (const Key& key : pending_) scenarios.push_back({combined(key), key.second});
  replay(timeline_, scenarios);
  for (std::size_t at = 0; at < scenarios.size(); ++at) results_[pending_[at]] = std::move(scenarios[at]);
  pending_.clear();
}

void SavingCalculator::request(const Selection& selection, Bound bound) {
  Key key = key_of(selection, bound);
  if (results_.try_emplace(key).second) pending_.push_back(std::move(key));
}

SavingCalculator::Key SavingCalculator::key_of(Selection selection, Bound bound) const {
  std::erase_if(selection, [&](std::size_t index) {
    const TimelineEdits& edits = proposals_[index].edits[bound];
    return edits.by_group.empty() && edits.cost == 0;
  });
  return {std::move(selection), bound};
}

TimelineEdits SavingCalculator::combined(const Key& key) const {
  TimelineEdits together;
  for (const std::size_t index : key.first) {
    const TimelineEdits& edits = proposals_[index].edits[key.second];
    for (const auto& [group, edit] : edits.by_group) together.by_group[group] = edit;
    accumulate(together.cost, edits.cost);
  }
  return together;
}

}  // namespace memtoll
