#include "analyzer/model/replay/replay.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <future>
#include <map>
#include <thread>
#include <utility>
#include <vector>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/maybe_async.hpp"
#include "analyzer/model/replay/pacing.hpp"
#include "analyzer/model/replay/recorded_durations.hpp"

namespace memtoll {
namespace {

// An operation that starts within this time of the work that it depends on is assumed to have been queued already.
constexpr Ns kQueuedBehind = 20 * kMicrosecond;
// If a wait outlasts the GPU's work by more than this, it also waited for something that was not recorded. No edit
// removes that extra time.
constexpr Ns kLongestWakeUp = 300 * kMicrosecond;

constexpr unsigned kMostThreads = 4;
constexpr std::size_t kBytesOfOnePass = 12 << 20;

Ns apply(const Cost& cost, Ns recorded, std::uint64_t bytes) {
  return to_ns(cost.scale * static_cast<double>(recorded) + cost.fixed + cost.per_byte * static_cast<double>(bytes));
}

// The state of one edited group during a replay.
struct EditedGroup {
  const Edit* edit = nullptr;
  Ns gap_saved = 0;
  std::uint64_t left = 0;  // Nodes of the group that are still to be replayed.
  bool started = false;
  bool inbound = false;
  bool in_graph = false;
  bool only_waits = false;     // The call does almost nothing but wait for the GPU.
  Ns last_finish = kNever;     // When the GPU was done with the group's previous node.
  Ns last_in_stream = kNever;  // When the work before that node in its stream had ended.
};

void edit_timing(NodeDurations& timing, const TimelineNode& node, const Edit& edit, const EditedGroup& plan) {
  if (!plan.in_graph) {  // A graph is launched all the same when one of its nodes changes.
    timing.gap -= std::clamp<Ns>(timing.gap, 0, edit.gap_saved);
    const Ns unexplained = plan.only_waits && node.blocking != BlockKind::none ? timing.call - kLongestWakeUp : 0;
    timing.call = std::max(edit.removed ? 0 : apply(edit.call, timing.call, node.bytes), unexplained);
  }
  timing.op = edit.removed ? 0 : apply(edit.op, timing.op, node.bytes);
  if (edit.merged) timing.latency = timing.queued_gap = 0;
  if (edit.call.scale < 1) {
    const bool op_inside_call = node.blocking != BlockKind::none && edit.waiting == Waiting::keep;
    timing.latency =
        std::min(timing.latency, std::max<Ns>(0, timing.call - (op_inside_call ? timing.op : 0)) + kLaunchLatency);
  }
}

class Replay {
 public:
  Replay(const Timeline& timeline, const Scenario& scenario)
      : pacing_(timeline.host, scenario),
        collectives_(timeline.collectives),
        plan_of_(timeline.groups.size()),
        ring_(ring_size(timeline)),
        shifted_(timeline.active.start) {
    gpu_until_.fill(kNever);
    // The time between a filter's spans is no pause: the events in it are replayed too.
    if (timeline.windows.size() > 1 && std::ranges::none_of(timeline.groups, &Group::background))
      later_windows_ = std::span(timeline.windows).subspan(1);
    const TimelineEdits& edits = scenario.edits;
    plans_.reserve(edits.by_group.size() + edits.gaps.size());
    for (const auto& [id, edit] : edits.by_group) {
      if (!timeline.groups[id].untimed_wait) plan_for(timeline, id).edit = &edit;
    }
    for (const auto& [id, gap] : edits.gaps) {
      if (!timeline.groups[id].untimed_wait) plan_for(timeline, id).gap_saved = gap;
    }
  }
  Replay(Replay&&) = default;

  static std::size_t bytes_for(const Timeline& timeline) {
    return ring_size(timeline) * sizeof(Finish) + timeline.groups.size() * sizeof(void*);
  }

  void run(std::span<const TimelineNode> nodes, std::span<const NodeDurations> durations) {
    for (std::size_t at = 0; at < nodes.size(); ++at, ++index_) {
      if (!later_windows_.empty()) follow_pauses(nodes[at]);
      if (EditedGroup* plan = plan_of_[nodes[at].group]) {
        run_edited(nodes[at], durations[at], *plan);
      } else {
        EditedGroup unused;
        run_node(nodes[at], durations[at], unused, nullptr);
      }
      if (arrivals_.size() < collectives_.size() && collectives_[arrivals_.size()].node == index_)
        arrivals_.push_back(ring_[index_ & (ring_.size() - 1)].end - durations[at].op);
    }
  }

  Ns end() const { return end_; }
  std::uint16_t pace() const { return pacing_.most_binding(); }
  std::vector<Ns> take_arrivals() { return std::move(arrivals_); }

 private:
  struct Finish {
    Ns end = kNever;   // When the node's operation ends. The next user of its engine waits for this.
    Ns done = kNever;  // When the next node of its stream may start.
  };

  EditedGroup& plan_for(const Timeline& timeline, GroupId id) {
    const Group& group = timeline.groups[id];
    if (plan_of_[id] != nullptr) return *plan_of_[id];
    plans_.push_back({.left = group.sums.count,
                      .inbound = group.direction == Direction::htod,
                      .in_graph = group.in_graph,
                      .only_waits = is_wait(group.traits.role) || (group.small && group.direction == Direction::dtoh)});
    return *(plan_of_[id] = &plans_.back());
  }

  static std::size_t ring_size(const Timeline& timeline) { return std::bit_ceil(timeline.longest_link + 1); }

  Finish earlier(NodeOffset back) const { return back == 0 ? Finish{} : ring_[(index_ - back) & (ring_.size() - 1)]; }

  // The program went on during a pause, so work that a fix leaves queued cannot finish there for free. After a pause,
  // no thread is further ahead of its recording than the slowest part of the program was.
  [[gnu::noinline]] void follow_pauses(const TimelineNode& node) {
    const auto begun =
        std::ranges::upper_bound(later_windows_, node.start, {}, &Interval::start) - later_windows_.begin();
    later_windows_ = later_windows_.subspan(begun);
    for (std::size_t thread = 0; begun > 0 && thread < replayed_.size(); ++thread)
      replayed_[thread].end = std::max(replayed_[thread].end, recorded_[thread].end + end_ - recorded_end_);
    recorded_end_ = std::max({recorded_end_, node.end, node.op_end});
  }

  [[gnu::noinline]] void run_edited(const TimelineNode& node, NodeDurations timing, EditedGroup& plan) {
    const bool first = !std::exchange(plan.started, true);
    const bool last = --plan.left == 0;
    if (node.has_call) timing.gap -= std::clamp<Ns>(timing.gap, 0, plan.gap_saved);
    if (plan.edit == nullptr) return run_node(node, timing, plan, nullptr);
    const Edit& edit = *plan.edit;
    const bool stays = (first && edit.keep_first) || (last && edit.removed && node.blocking != BlockKind::none);
    if (!stays) edit_timing(timing, node, edit, plan);
    run_node(node, timing, plan, stays ? nullptr : &edit);
  }

  // Inlined, so that the many nodes without an edit pay nothing for edits.
  [[gnu::always_inline]] void run_node(const TimelineNode& node, const NodeDurations& timing, EditedGroup& plan,
                                       const Edit* edit) {
    const Ns start = start_of(node, timing, plan.gap_saved);
    const Waiting waiting = edit == nullptr ? Waiting::keep : edit->waiting;
    const Ns ready = ready_time(node, plan, edit);
    Ns resume = start;
    if (node.blocking != BlockKind::none && waiting != Waiting::skip) {
      resume = std::max(start, waiting == Waiting::keep ? ready : plan.last_finish);
    }
    if (edit == nullptr || !(edit->pinned || edit->removed || edit->merged)) resume += node.queued.ns();
    // This node's operation has no usable times, so the calls after it keep their recorded durations. Those are right
    // only if the host is no further ahead of the GPU than it was in the recording, so the host waits here if it is.
    if (node.queues_untimed) resume = std::max(start, ready - std::max<Ns>(0, node.ready - node.start));
    plan.last_finish = run_on_gpu(node, plan, edit, timing, resume, ready);
    if (!node.has_call) return;
    Ns end = resume + timing.call;
    if (waiting != Waiting::keep && plan.left == 0 && node.blocking != BlockKind::none)
      end = std::max(end, plan.last_finish);
    recorded_[node.thread] = {node.start, node.end};
    replayed_[node.thread] = {start, std::min(end, kLongest)};
    end_ = std::max(end_, end);
  }

  [[gnu::always_inline]] Ns start_of(const TimelineNode& node, const NodeDurations& timing, Ns saved) {
    if (!node.has_call) return node.continues ? shifted_ : node.start + shift_;
    const bool woken = node.waited_for_threads || node.thread >= replayed_.size();
    Ns start = (woken ? woken_at(node) : replayed_[node.thread].end) + timing.gap;
    if (woken || node.pace != 0)
      start = pacing_.start_of(node, {replayed_[node.thread].end, timing.gap, start, shifted_, saved});
    shifted_ = start;
    shift_ = shifted_ - node.start;
    return shifted_;
  }

  [[gnu::noinline]] Ns woken_at(const TimelineNode& node) {
    recorded_.resize(std::max<std::size_t>(recorded_.size(), node.thread + 1));
    replayed_.resize(recorded_.size());
    Ns from = replayed_[node.thread].end;
    if (!node.waited_for_threads) return from;
    for_each_waker(node, recorded_, [&](std::size_t other, bool returned) {
      from = std::max(from, returned ? replayed_[other].end : replayed_[other].start);
    });
    return from;
  }

  [[gnu::always_inline]] Ns ready_time(const TimelineNode& node, const EditedGroup& plan, const Edit* edit) const {
    if (node.blocking == BlockKind::device) return gpu_until_[node.gpu];
    const Ns engine = earlier(node.after_engine).end - node.shared;
    if (edit != nullptr && edit->own_stream && plan.inbound) return std::max(engine, plan.last_in_stream);
    return std::max({engine, earlier(node.after_stream).done, earlier(node.after_other).done});
  }

  // Returns when the GPU is done with the node.
  [[gnu::always_inline]] Ns run_on_gpu(const TimelineNode& node, EditedGroup& plan, const Edit* edit,
                                       const NodeDurations& timing, Ns submitted, Ns ready) {
    const Ns in_stream = std::max(earlier(node.after_stream).done, earlier(node.after_other).done);
    Finish own{earlier(node.after_engine).end, in_stream};
    Ns finish = ready;
    // If an operation's call was not recorded, assume that it was submitted just as it started. But if it ran straight
    // after the work that it depends on, assume that it was queued long before.
    const bool unseen_call = !node.has_call && !node.continues;
    const bool queued_early = unseen_call && node.op_start - node.ready < kQueuedBehind;
    if (edit != nullptr && edit->removed) {
      if (unseen_call && !queued_early) own.done = std::max(in_stream, submitted);
    } else if (node.has_op()) {
      const Ns earliest = queued_early ? kNever : submitted + timing.latency;
      finish = std::min(std::max(earliest, ready + timing.queued_gap) + timing.op, kLongest);
      const bool trails = edit != nullptr && edit->own_stream && !plan.inbound && plan.left > 0;
      own = {finish, trails ? std::max(in_stream, plan.last_finish) : std::max(in_stream, finish)};
      gpu_until_[node.gpu] = std::max(gpu_until_[node.gpu], finish);
      end_ = std::max(end_, finish);
    }
    plan.last_in_stream = in_stream;
    ring_[index_ & (ring_.size() - 1)] = own;
    return finish;
  }

  Pacing pacing_;
  std::span<const Collective> collectives_;
  std::vector<Ns> arrivals_;
  std::vector<EditedGroup> plans_;
  std::vector<EditedGroup*> plan_of_;  // By group.
  std::vector<Finish> ring_;
  std::vector<LastCall> recorded_;
  std::vector<LastCall> replayed_;
  std::array<Ns, kMaxGpus> gpu_until_{};
  std::size_t index_ = 0;
  Ns shifted_;    // The replayed start of the latest call.
  Ns shift_ = 0;  // How far that lies from its recorded start.
  Ns end_ = kNever;
  std::span<const Interval> later_windows_;  // Those that have not begun yet.
  Ns recorded_end_ = kNever;                 // Of the nodes so far. It is kept only while there are later windows.
};

void replay_in_one_pass(const Timeline& timeline, std::span<Scenario* const> scenarios, OverheadMode mode) {
  std::map<Bound, RecordedDurations> recordings;
  std::vector<Replay> replays;
  for (const Scenario* scenario : scenarios) {
    recordings.try_emplace(scenario->bound, timeline, scenario->bound, mode);
    replays.emplace_back(timeline, *scenario);
  }
  timeline.nodes.for_each_piece([&](std::span<const TimelineNode> nodes) {
    for (auto& [bound, recording] : recordings) {
      const std::span<const NodeDurations> durations = recording.durations(nodes);
      for (std::size_t at = 0; at < replays.size(); ++at) {
        if (scenarios[at]->bound == bound) replays[at].run(nodes, durations);
      }
    }
  });
  for (std::size_t at = 0; at < replays.size(); ++at) {
    scenarios[at]->end = replays[at].end() + scenarios[at]->edits.cost;
    scenarios[at]->pace = replays[at].pace();
    scenarios[at]->arrivals = replays[at].take_arrivals();
  }
}

}  // namespace

void replay(const Timeline& timeline, std::span<Scenario> scenarios, OverheadMode mode) {
  std::vector<Scenario*> ordered;
  for (Scenario& scenario : scenarios) ordered.push_back(&scenario);
  std::ranges::sort(ordered, {}, &Scenario::bound);  // Scenarios with the same Bound share their durations.
  const std::size_t threads = timeline.nodes.size() < kEventsWorthAThread
                                  ? 1
                                  : std::clamp(std::thread::hardware_concurrency(), 1U, kMostThreads);
  const std::size_t most = std::max<std::size_t>(kBytesOfOnePass / Replay::bytes_for(timeline), 1);
  const std::size_t each = std::min(most, (scenarios.size() + threads - 1) / threads);
  for (std::span<Scenario*> left(ordered); !left.empty();) {
    std::vector<std::future<void>> passes;
    for (std::size_t thread = 0; thread < threads && !left.empty(); ++thread) {
      const auto share = left.first(std::min(each, left.size()));
      left = left.subspan(share.size());
      passes.push_back(
          maybe_async(thread != 0, [&timeline, share, mode] { replay_in_one_pass(timeline, share, mode); }));
    }
    for (std::future<void>& pass : passes) pass.get();
  }
}

}  // namespace memtoll
