#include "analyzer/model/timeline/grouper.hpp"

#include <algorithm>
#include <utility>

#include "analyzer/model/steps/phases.hpp"

namespace memtoll {
namespace {

// Two calls this close together have no significant host work between them, even in Python.
constexpr Ns kBackToBack = 100 * kMicrosecond;
constexpr std::size_t kLongestChainOfWaits = 8;

MemoryKind host_memory_of(const Shape& shape) {
  if (shape.direction == Direction::htod) return shape.src;
  return shape.direction == Direction::dtoh ? shape.dst : MemoryKind::unknown;
}

}  // namespace

void Grouper::Vote::cast(std::uint32_t choice) {
  if (lead == 0) value = choice;
  value == choice ? ++lead : --lead;
}

std::size_t Grouper::KeyHash::operator()(const GroupKey& key) const {
  constexpr std::uint64_t kOdd = 0x9e37'79b9'7f4a'7c15;
  std::uint64_t hash = std::uint64_t{key.location} << 32U | key.kernel;
  hash = hash * kOdd + (std::uint64_t{key.api} << 32U | key.follows);
  return hash * kOdd + static_cast<std::uint32_t>(key.device);  // The other fields have few values.
}

void Grouper::place(TimelineNode& node, const Event& event, ApiTraits api, const HostPaging* paging,
                    std::optional<std::uint32_t> location) {
  if (event.background()) api = {};  // Without a role, it matches no rule.
  GroupKey key = event.background()
                     ? GroupKey{.location = locator_.index_of({}), .has_op = node.has_op(), .background = true}
                     : key_of(node, event, api, paging);
  if (location) key.location = *location;
  if (const auto line = captured_.place(event, api, event.has_op() ? &trace_.shape(event.op.shape) : nullptr)) {
    key.location = *line;
    key.captured = true;
  }
  const auto [entry, added] = groups_.try_emplace(key, static_cast<GroupId>(timeline_.groups.size()));
  if (added) {
    Group& group = timeline_.groups.emplace_back();
    static_cast<GroupKey&>(group) = key;
    group.traits = api;
    group.stream = trace_.shape(node.shape).stream;
    group.stack = event.call.stack;
    group.owner = key.follows;
    group.collective = is_collective(trace_.name(trace_.shape(node.shape).name));
    votes_.emplace_back();
  }
  node.group = last_group_ = entry->second;
  Group& group = timeline_.groups[node.group];
  add_to_sums(group, node, paging);
  votes_[node.group].range.cast(node.range);
  count_return(node, group);
  if (node.has_call) note_order(node, group);
}

GroupKey Grouper::key_of(const TimelineNode& node, const Event& event, ApiTraits api, const HostPaging* paging) {
  GroupKey key{.location = locator_.index_of(event.call),
               .api = event.call.api,
               .phase = timeline_.phases.phase_at(node.start),
               .loop = loop_at(node.start),
               .untimed_wait = node.untimed_wait};
  const Thread& thread = threads_[node.thread];
  const bool after_copy = node.has_call && thread.copy != kNoGroup && node.start - thread.last_end < kBackToBack;
  if (!node.has_op()) {
    if (node.blocking != BlockKind::none && !node.lags && is_wait(api.role))
      key.follows = after_copy ? thread.copy : thread.unawaited_download;
    return key;
  }
  const Shape& shape = trace_.shape(node.shape);
  key.has_op = true;
  key.kind = shape.kind;
  key.kernel = shape.name;
  key.device = shape.device;
  key.in_graph = api.role == ApiRole::graph_launch;
  if (shape.kind != OpKind::copy) return key;

  key.direction = shape.direction;
  key.host_memory = host_memory_of(shape);
  key.small = node.bytes <= kSmallCopy;
  key.faulted = paging != nullptr && (paging->minor_faults | paging->major_faults | paging->disk_bytes) != 0;
  if (key.small && key.in_graph) {
    key.in_burst = node.continues && timeline_.groups[last_group_].small &&
                   timeline_.groups[last_group_].direction == key.direction;
  } else if (key.small && after_copy) {
    const Group& previous = timeline_.groups[thread.copy];
    key.in_burst = previous.small && previous.direction == key.direction;
  }
  return key;
}

std::uint8_t Grouper::loop_at(Ns time) const {
  const std::vector<Loop>& loops = timeline_.phases.loops;
  const auto holds_it = [&](const Loop& loop) { return loop.issued.start <= time && time < loop.issued.end; };
  const auto found = std::ranges::find_if(loops, holds_it);
  return found == loops.end() ? kNoLoop : static_cast<std::uint8_t>(found - loops.begin());
}

void Grouper::count_return(const TimelineNode& node, const Group& group) {
  if (group.has_op && !group.is_copy()) accumulate(kernel_time_, std::max<Ns>(1, node.op_duration()));
  Returns& returns = votes_[node.group].returns;
  if (group.sums.count == 1) returns.first = returns.last = kernel_time_;
  if (std::exchange(returns.last, kernel_time_) != kernel_time_) ++returns.count;
}

bool Grouper::repeats(const Group& group, const Returns& returns) const {
  const bool returned =
      returns.count > 0 && !(group.is_copy() && only_converts(returns.last - returns.first, group.sums.gpu));
  if (group.loop == kNoLoop) {  // It may be in a loop that was too short or too uneven to be found.
    constexpr std::uint64_t kMostInARow = 4, kFewestBesideALoop = 3;
    return returned && kMostInARow * (returns.count + 1) >= group.sums.count &&
           (returns.count >= kFewestBesideALoop || !timeline_.phases.main);
  }
  const Loop& loop = timeline_.phases.loops[group.loop];
  return returned || loop.steps == 1 || (group.sums.count > 1 && 3 * length(group.sums.span) > length(loop.issued));
}

void Grouper::add_to_sums(Group& group, const TimelineNode& node, const HostPaging* paging) {
  Sums one{.count = 1,
           .calls = node.has_call ? 1U : 0U,
           .blocking_calls = node.blocking != BlockKind::none ? 1U : 0U,
           .lags = node.lags ? 1U : 0U,
           .bytes = node.bytes,
           .largest = node.bytes,
           .waited = node.waited - node.queued.ns(),
           .queued = node.queued.ns(),
           .gpu = node.op_duration(),
           .span = {node.start, std::max(node.end, node.op_end)}};
  // Time spent waiting for the preceding copy counts as that copy's cost, not as a wait for earlier work.
  if (group.follows != kNoGroup)
    one.waited = std::clamp<Ns>(threads_[node.thread].copy_ready - node.start, 0, one.waited);
  // Until its operation began, such a blocking call was waiting for the work that has no times.
  if (node.untimed_wait && node.has_op() && node.blocking != BlockKind::none)
    one.waited = std::clamp<Ns>(node.op_start - node.start, one.waited, node.end - node.start);
  one.own = node.end - node.start - one.waited;
  if (paging != nullptr) {
    one.paging = {.calls = 1,
                  .bytes = node.bytes,
                  .minor_faults = paging->minor_faults,
                  .major_faults = paging->major_faults,
                  .disk_bytes = paging->disk_bytes,
                  .system = paging->system,
                  .off_cpu = std::clamp<Ns>(node.end - node.start - paging->cpu, 0, node.own()),
                  .file = paging->file,
                  .anonymous = paging->anonymous,
                  .mode = paging->mode};
  }
  group.sums += one;
  if (group.host_memory == MemoryKind::pageable && !group.small) group.footprint.add(node.address, node.bytes);
}

void Grouper::note_order(const TimelineNode& node, const Group& group) {
  Thread& thread = threads_[node.thread];
  if (is_wait(group.traits.role)) {
    if (node.blocking != BlockKind::none) thread.unawaited_download = kNoGroup;
    if (group.follows != kNoGroup) {
      thread.last_end = node.end;
    } else {
      thread.copy = kNoGroup;
      if (recent_waits_.size() < kLongestChainOfWaits) recent_waits_.push_back(node.group);
      recent_waits_end_ = node.end;
    }
    return;
  }
  if (group.traits.role == ApiRole::event_record) return;
  const bool led_to_copy =
      group.is_copy() && node.blocking != BlockKind::none && node.start - recent_waits_end_ < kBackToBack;
  for (const GroupId wait : recent_waits_) votes_[wait].next_copy.cast(led_to_copy ? node.group : kNoGroup);
  recent_waits_.clear();
  thread.copy = group.is_copy() ? node.group : kNoGroup;
  thread.last_end = node.end;
  if (group.is_copy()) thread.copy_ready = node.ready;
  if (node.blocking != BlockKind::none) {
    thread.unawaited_download = kNoGroup;
  } else if (group.direction == Direction::dtoh) {
    thread.unawaited_download = node.group;
  }
}

void Grouper::finish() {
  for (GroupId id = 0; id < timeline_.groups.size(); ++id) {
    Group& group = timeline_.groups[id];
    const Votes& votes = votes_[id];
    group.repeats = repeats(group, votes.returns);
    if (votes.range.lead > 0) group.range = votes.range.value;
    if (group.follows != kNoGroup) {
      Group& copy = timeline_.groups[group.follows];
      const Site& here = timeline_.location(group).site;
      const Site& there = timeline_.location(copy).site;
      if (group.sums.count * 2 > copy.sums.count && here.file == there.file && here.line == there.line)
        copy.awaited_in_place = true;
    }
    // A wait before a download serves that download. A wait before an upload does not: it ends the previous step.
    const GroupId next = votes.next_copy.lead * 2 > group.sums.count ? votes.next_copy.value : kNoGroup;
    if (next != kNoGroup && timeline_.groups[next].direction == Direction::dtoh) group.owner = next;
    if (group.untimed_wait) group.owner = kNoGroup;
  }
}

}  // namespace memtoll
