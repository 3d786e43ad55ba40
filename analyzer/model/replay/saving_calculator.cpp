#include "analyzer/model/replay/saving_calculator.hpp"

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/model/replay/replay.hpp"

namespace memtoll {

Selection operator+(Selection first, const Selection& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Ns SavingCalculator::gain(const Selection& made, const Selection& added, Bound bound) {
  request(made, bound);
  request(made + added, bound);
  const std::optional<Ns>& before = ends_[key_of(made, bound)];
  const std::optional<Ns>& after = ends_[key_of(made + added, bound)];
  if (!before || !after) replay_pending();
  return before.value_or(0) - after.value_or(0);
}

void SavingCalculator::replay_pending() {
  std::vector<Scenario> scenarios;
  for (const Key& key : pending_) scenarios.push_back({combined(key), key.second});
  replay(timeline_, scenarios);
  for (std::size_t at = 0; at < scenarios.size(); ++at) ends_[pending_[at]] = scenarios[at].end;
  pending_.clear();
}

void SavingCalculator::request(const Selection& selection, Bound bound) {
  Key key = key_of(selection, bound);
  if (ends_.try_emplace(key).second) pending_.push_back(std::move(key));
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
