#pragma once
#include "analyzer/findings/finding.hpp"
#include "analyzer/model/replay/edits.hpp"

namespace memtoll {

// A finding whose saving is not known yet. Replaying its edits gives the saving, which decides whether it is reported,
// listed as not worth fixing, or dropped as noise.
struct Proposal {
  Finding finding;  // Without its saving. run_rules() fills in its rule.
  Estimate<TimelineEdits> edits;
  // The time that the problem appears to cost. If that is long but the saving is small, the report says so.
  Ns at_stake = 0;
  // The fix's one-time cost grows with the run, as when each step has new memory to pin. So it counts against a step.
  bool cost_grows = false;
  Estimate<Ns> setup;     // For a finding of the loop, the one-time cost. select_findings() moves it here from `edits`.
  Ns ceiling = kMaxTime;  // No fix of this kind can save more.
  bool shares_ceiling = false;  // What the fixes before it save counts against `ceiling` too.
  // Report it whatever it saves. This is for a symptom that the rule judges severe, and whose fix the replay cannot
  // model in full.
  bool always_report = false;
  bool always_list = false;  // If it saves too little, list it as not worth fixing, however little is at stake.
  // Its calls are in no timeline, so the rule has set the saving itself. It is reported or listed as the flags above
  // say.
  bool is_priced = false;
};

}  // namespace memtoll
