// Property: a faster edit never ends later than a slower edit of the same groups, or than no edit.
#include <gtest/gtest.h>

#include <set>
#include <vector>

#include "tests/model/program.hpp"

namespace memtoll::model_tests {
namespace {

// Edits of one kind, from the slowest to the fastest.
struct EditKind {
  const char* name = "";
  std::vector<Edit> (*ladder)(double share) = nullptr;                   // The share is random, above 0 and below 1.
  bool (*applies_to)(const Group&, const TimelineNode& last) = nullptr;  // Null means all groups.
};

void PrintTo(const EditKind& kind, std::ostream* out) { *out << kind.name; }

using Ladder = std::vector<Edit>;

Edit at_rate(double rate, double latency) {
  return {.call = Cost::at_rate(rate, latency), .op = Cost::at_rate(rate, latency)};
}

// A known fault (see known_faults_test.cpp): if a group stops waiting, its last call is made to wait for its own
// operation, even if it did not before. So this leaves out the groups whose last call blocked and yet returned before
// its operation ended. Subtracting the overhead can move the return by up to 6 µs against that end.
bool last_call_outlasts_its_operation(const Group& /*group*/, const TimelineNode& last) {
  return last.blocking == BlockKind::none || !last.has_op() || last.end >= last.op_end + us(6);
}

// Edit::own_stream is defined for uploads and downloads only.
bool is_transfer(const Group& group, const TimelineNode& /*last*/) { return group.crosses_link(); }

bool is_transfer_that_may_lag(const Group& group, const TimelineNode& last) {
  return is_transfer(group, last) && last_call_outlasts_its_operation(group, last);
}

const EditKind kEditKinds[] = {
    {"ShorterCall",
     [](double share) {
       return Ladder{{}, {.call = {share}}, {.call = Cost::nothing()}};
     }},
    {"ShorterOperation",
     [](double share) {
       return Ladder{{}, {.op = {share}}, {.op = Cost::nothing()}};
     }},
    {"ShorterCallAndOperation",
     [](double share) {
       return Ladder{{},
                     {.call = {share}, .op = {share}},
                     {.call = {share}, .op = {share / 2}},
                     {.call = {share / 2}, .op = {share / 2}}};
     }},
    // A given rate may be slower than the recording, so this ladder does not start from no edit.
    {"HigherRate",
     [](double share) {
       return Ladder{at_rate(share * 50e9, 9000), at_rate(50e9, 9000), at_rate(50e9, share * 9000)};
     }},
    {"GapSaved",
     [](double share) {
       return Ladder{{}, {.gap_saved = static_cast<Ns>(share * 1e5)}, {.gap_saved = kSecond}};
     }},
    {"Merged",
     [](double) {
       return Ladder{{}, {.merged = true}};
     }},
    {"Removed",
     [](double) {
       return Ladder{{}, {.removed = true}, {.waiting = Waiting::skip, .removed = true}};
     }},
    {"KeepFirst",
     [](double) {
       return Ladder{{}, {.removed = true, .keep_first = true}, {.removed = true}};
     }},
    {"SkippedWait",
     [](double) {
       return Ladder{{}, {.waiting = Waiting::skip}};
     },
     last_call_outlasts_its_operation},
    {"LaggedWait",
     [](double) {
       return Ladder{{}, {.waiting = Waiting::lag}};
     },
     last_call_outlasts_its_operation},
    {"SkippedInsteadOfLagged",
     [](double) {
       return Ladder{{.waiting = Waiting::lag}, {.waiting = Waiting::skip}};
     }},
    {"OwnStream",
     [](double) {
       return Ladder{{}, {.own_stream = true}};
     },
     is_transfer},
    {"OwnStreamAndLaggedWait",
     [](double) {
       return Ladder{{}, {.waiting = Waiting::lag, .own_stream = true}};
     },
     is_transfer_that_may_lag},
};

std::set<GroupId> groups_to_edit(const Timeline& timeline, const EditKind& kind, const std::set<std::size_t>& spared) {
  std::set<GroupId> groups;
  timeline.nodes.for_each([&](const TimelineNode& node) {
    const Group& group = timeline.groups[node.group];
    const bool applies = kind.applies_to == nullptr || kind.applies_to(group, node);
    // A later node of the group overrides this.
    if (applies && !spared.contains(timeline.location(group).site.line)) {
      groups.insert(node.group);
    } else {
      groups.erase(node.group);
    }
  });
  return groups;
}

class FasterEdit : public testing::TestWithParam<EditKind> {};

TEST_P(FasterEdit, NeverEndsLater) {
  const EditKind& kind = GetParam();
  int gains = 0;
  check_property([&] {
    const Program program = *programs();
    const auto spared =
        *rc::gen::container<std::set<std::size_t>>(rc::gen::inRange<std::size_t>(0, program.body.size() + 1))
             .as("unedited lines");
    const int percent = *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(1, 100)).as("percent");
    const Timeline timeline = record(program).timeline();

    std::vector<Scenario> scenarios;
    const std::set<GroupId> groups = groups_to_edit(timeline, kind, spared);
    for (const Edit& edit : kind.ladder(percent / 100.0)) {
      TimelineEdits edits;
      for (const GroupId group : groups) edits.by_group[group] = edit;
      for (const Bound bound : kBounds) scenarios.push_back({edits, bound});
    }
    for (const OverheadMode mode : {OverheadMode::keep, OverheadMode::subtract}) {
      replay(timeline, scenarios, mode);
      for (std::size_t at = std::size(kBounds); at < scenarios.size(); ++at) {
        const Ns faster = scenarios[at].end;
        const Ns slower = scenarios[at - std::size(kBounds)].end;
        RC_ASSERT(faster <= slower);
        if (faster < slower) ++gains;
      }
    }
  });
  EXPECT_GT(gains, 0) << "A replay that ignores this kind of edit would pass too.";
}

INSTANTIATE_TEST_SUITE_P(EachKind, FasterEdit, testing::ValuesIn(kEditKinds), testing::PrintToStringParamName());

}  // namespace
}  // namespace memtoll::model_tests
