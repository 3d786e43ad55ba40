#pragma once
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "analyzer/model/replay/proposal.hpp"
#include "analyzer/model/timeline/timeline.hpp"

namespace memtoll {

// Indexes of proposals. Where two edit one group, the later one counts.
using Selection = std::vector<std::size_t>;

Selection operator+(Selection first, const Selection& second);

// Says what some proposals save together, and replays each combination only once.
class SavingCalculator {
 public:
  SavingCalculator(const Timeline& timeline, const std::vector<Proposal>& proposals)
      : timeline_(timeline), proposals_(proposals) {}

  // What `added` saves once `made` has been made.
  Ns gain(const Selection& made, const Selection& added, Bound bound = Bound::expected);

  // A hint: this will be asked for, so it should share the next pass over the timeline.
  void expect(const Selection& selection, Bound bound = Bound::expected);

 private:
  using Key = std::pair<Selection, Bound>;

  void replay_expected();
  Key key_of(Selection selection, Bound bound) const;
  TimelineEdits combined(const Key& key) const;

  const Timeline& timeline_;
  const std::vector<Proposal>& proposals_;
  std::map<Key, std::optional<Ns>> ends_;  // Absent while it is only expected.
  std::vector<Key> expected_;
};

}  // namespace memtoll
