// Computes the savings of proposals by replaying the timeline with their edits.
#pragma once
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "analyzer/model/replay/proposal.hpp"
#include "analyzer/model/replay/replay.hpp"
#include "analyzer/model/timeline/timeline.hpp"

namespace memtoll {

// Indexes of proposals. If two of them edit the same group, the later one wins.
using Selection = std::vector<std::size_t>;

Selection operator+(Selection first, const Selection& second);

// Computes what a set of proposals saves together. It replays each combination only once.
class SavingCalculator {
 public:
  SavingCalculator(const Timeline& timeline, const std::vector<Proposal>& proposals)
      : timeline_(timeline), proposals_(proposals) {}

  // What the proposals in `added` save once those in `made` have been applied.
  Ns gain(const Selection& made, const Selection& added, Bound bound = Bound::expected);

  // What they would save if no input and no other thread could hold the loop back.
  Ns unpaced_gain(const Selection& made, const Selection& added);
  const Scenario& replayed(const Selection& selection, Bound bound, bool unpaced = false);

  // How much sooner the process then arrives at each of its collectives, if each lasts as long as it did.
  std::vector<Ns> head_starts(const Selection& made, const Selection& added, Bound bound);

  // Announces that gain() will need this selection, so that its replay can share the next pass over the timeline.
  void request(const Selection& selection, Bound bound = Bound::expected, bool unpaced = false);

 private:
  using Key = std::tuple<Selection, Bound, bool>;

  void replay_pending();
  Key key_of(Selection selection, Bound bound, bool unpaced) const;
  TimelineEdits combined(const Key& key) const;

  const Timeline& timeline_;
  const std::vector<Proposal>& proposals_;
  std::map<Key, Scenario> results_;  // Without their edits.
  std::set<Key> pending_;
};

}  // namespace memtoll
