#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <queue>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/histogram.hpp"
#include "analyzer/base/text.hpp"
#include "reports/common/advice.hpp"
#include "reports/common/wording.hpp"

namespace memtoll::rules {
namespace {

constexpr std::uint64_t kFewestCalls = 32;
constexpr double kShareOfTheRun = 0.05;
// If several threads raise the throughput by less than this factor, they are only queuing up.
constexpr double kMinSpeedUp = 1.5;
constexpr std::size_t kMostThreads = 16;  // Higher thread counts are counted as this one.
constexpr std::uint64_t kFewestForARow = 8;
// This quantile of a call's durations stands for the call without contention.
constexpr double kUncontended = 0.05;

constexpr Advice kMapLess{.example = "map_less", .fix = "If you need no fixed addresses, use a memory pool."};

// Sorts the calls by how many threads were inside such a call when each began.
class Concurrency {
 public:
  void add(const TimelineNode& node, NameId api) {
    advance_to(node.start);
    ends_.push(node.end);
    const std::size_t inside = std::min(ends_.size(), kMostThreads);
    latencies[{api, inside}].add(node.end - node.start);
    all[api].add(node.end - node.start);
    ++levels[inside].calls;
  }

  void advance_to(Ns time) {
    while (!ends_.empty()) {
      const Ns until = std::min(time, ends_.top());
      levels[std::min(ends_.size(), kMostThreads)].time += until - now_;
      now_ = until;
      if (ends_.top() > time) break;
      ends_.pop();
    }
    now_ = time;
  }

  struct Level {
    std::uint64_t calls = 0;
    Ns time = 0;
  };
  std::map<std::size_t, Level> levels;
  std::map<std::pair<NameId, std::size_t>, Histogram> latencies;
  std::map<NameId, Histogram> all;

 private:
  std::priority_queue<Ns, std::vector<Ns>, std::greater<>> ends_;
  Ns now_ = 0;
};

Ns time_alone(const Concurrency& concurrency, const Group& group) {
  Ns one = concurrency.all.at(group.api).quantile(kUncontended);
  if (const auto alone = concurrency.latencies.find({group.api, 1}); alone != concurrency.latencies.end()) {
    one = std::min(one, alone->second.quantile(0.5));
  }
  return to_ns(static_cast<double>(group.sums.count) * one);
}

Table table_of(const Trace& trace, const Concurrency& concurrency) {
  Table table{.columns = {"Call", "Threads inside", "Count", "p50", "p99", "All calls a second"}};
  const auto add_row = [&](NameId api, const std::string& threads, const Histogram& times, const std::string& rate) {
    table.rows.push_back({trace.name(api), threads, format_count(times.count()), format_duration(times.quantile(0.5)),
                          format_duration(times.quantile(0.99)), rate});
  };
  for (const auto& [api, all] : concurrency.all) {
    const std::size_t rows = table.rows.size();
    for (const auto& [threads, level] : concurrency.levels) {
      const auto times = concurrency.latencies.find({api, threads});
      if (times == concurrency.latencies.end() || times->second.count() < kFewestForARow) continue;
      add_row(api, std::to_string(threads), times->second,
              format_count(to_ns(share(static_cast<double>(level.calls) * kSecond, level.time))));
    }
    if (table.rows.size() == rows) add_row(api, "any", all, "");
  }
  return table;
}

void propose(const RuleInput& input, Proposals& proposals) {
  const Timeline& timeline = input.timeline;
  std::vector<GroupId> groups =
      groups_where(timeline, [](const Group& group) { return group.traits.role == ApiRole::vmm; });
  if (groups.empty()) return;
  SiteCalls site_calls = calls_of(timeline, std::move(groups));
  if (site_calls.sums.count < kFewestCalls) return;
  Concurrency concurrency;
  timeline.nodes.for_each([&](const TimelineNode& node) {
    if (timeline.groups[node.group].traits.role == ApiRole::vmm) concurrency.add(node, timeline.groups[node.group].api);
  });
  concurrency.advance_to(kLongest);
  Ns wall = 0;
  for (const auto& [threads, level] : concurrency.levels) wall += level.time;
  const Ns contended = wall - concurrency.levels[1].time;
  Ns serial = 0;
  for (const GroupId id : site_calls.groups) accumulate(serial, time_alone(concurrency, timeline.groups[id]));
  if (contended * 2 <= wall || share(serial, wall) >= kMinSpeedUp) return;

  // Any call may be the one that has to wait. So the finding names the call that blocks the others for longest.
  site_calls.lead = &timeline.groups[*std::ranges::max_element(
      site_calls.groups, {}, [&](GroupId id) { return time_alone(concurrency, timeline.groups[id]); })];
  Proposal proposal = proposal_for(input, site_calls);
  proposal.always_report = share(wall, timeline.recorded_length(timeline.active)) >= kShareOfTheRun;
  // The low bound is 0, because recording lengthens each hand-over between threads by an unknown amount.
  for (const Bound bound : {Bound::expected, Bound::high}) {
    edit(proposal.edits[bound], site_calls.groups, {.call = {.scale = std::min(1.0, share(serial, wall))}});
  }
  Finding& finding = proposal.finding;
  finding.what = fmt::format(
      "{} to the virtual-memory API took {} of wall time, with up to {} threads inside at once. One thread would need "
      "about {}.",
      counted(site_calls.sums.count, "call"), format_duration(wall), concurrency.levels.rbegin()->first,
      format_duration(serial));
  finding.table = table_of(input.trace, concurrency);
  finding.why = "The driver makes these calls one at a time, so more threads only queue up.";
  finding.fix =
      "Make them from one thread. To save more than is shown here, map fewer and larger pieces and keep mappings for "
      "reuse." +
      further_advice(input, Framework::driver, kMapLess);
  finding.price = "Larger or kept mappings hold GPU memory that is not in use.";
  finding.trap = "These calls differ severalfold between hosts, so measure on the one that matters.";
  finding.basis = "A call on one thread is taken to last as long as those here that found no other inside.";
  proposals.push_back(std::move(proposal));
}

}  // namespace

Rule vmm_contention() {
  return {"vmm-contention", "Threads that queue up in cuMemMap and its kin", {Source::api_calls}, propose};
}

}  // namespace memtoll::rules
