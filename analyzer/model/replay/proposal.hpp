#pragma once
#include "analyzer/findings/finding.hpp"
#include "analyzer/model/replay/edits.hpp"

namespace memtoll {

// A finding that has yet to be priced. The replay of its change gives its saving, and so decides whether it is
// reported, named as not worth fixing, or dropped as noise.
struct Proposal {
  Finding finding;  // Without its saving. run_rules() fills in its rule.
  Estimate<TimelineEdits> change;
  Ns at_stake = 0;        // The time that makes it look bad. If that is long and the saving small, the report says so.
  Ns ceiling = kMaxTime;  // No fix of this kind can save more.
  // Reported whatever it saves, for a symptom that is grave by the rule's own measure and whose cure the replay
  // cannot price in full.
  bool always_report = false;
  bool always_name = false;  // If it is no finding, it is named as not worth fixing however little is at stake.
};

}  // namespace memtoll
