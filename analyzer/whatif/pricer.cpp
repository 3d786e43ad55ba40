#include "analyzer/whatif/pricer.hpp"

#include "analyzer/support/arithmetic.hpp"
#include "analyzer/whatif/replay.hpp"

namespace memtoll {

Selection operator+(Selection first, const Selection& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Ns Pricer::gain(const Selection& made, const Selection& added, Outlook outlook) {
  expect(made, outlook);
  expect(made + added, outlook);
  const std::optional<Ns>& before = ends_[key_of(made, outlook)];
  const std::optional<Ns>& after = ends_[key_of(made + added, outlook)];
  if (!before || !after) replay_expected();
  return before.value_or(0) - after.value_or(0);
}

void Pricer::replay_expected() {
  std::vector<Scenario> scenarios;
  for (const Key& key : expected_) scenarios.push_back({combined(key), key.second});
  replay(timeline_, scenarios);
  for (std::size_t at = 0; at < scenarios.size(); ++at) ends_[expected_[at]] = scenarios[at].end;
  expected_.clear();
}

void Pricer::expect(const Selection& selection, Outlook outlook) {
  Key key = key_of(selection, outlook);
  if (ends_.try_emplace(key).second) expected_.push_back(std::move(key));
}

Pricer::Key Pricer::key_of(Selection selection, Outlook outlook) const {
  std::erase_if(selection, [&](std::size_t index) {
    const Change& change = proposals_[index].change[outlook];
    return change.edits.empty() && change.cost == 0;
  });
  return {std::move(selection), outlook};
}

Change Pricer::combined(const Key& key) const {
  Change together;
  for (const std::size_t index : key.first) {
    const Change& change = proposals_[index].change[key.second];
    for (const auto& [group, edit] : change.edits) together.edits[group] = edit;
    accumulate(together.cost, change.cost);
  }
  return together;
}

}  // namespace memtoll
