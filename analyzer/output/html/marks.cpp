#include "analyzer/output/html/marks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/function_names.hpp"
#include "analyzer/model/unified_memory/page_event.hpp"

namespace memtoll::html {
namespace {

constexpr std::uint32_t kThreadLanes = 4;
constexpr std::size_t kGpuLanes = 8;
constexpr std::size_t kRangeLanes = 6;
constexpr std::uint32_t kMostTracks = 512;  // Beyond these, new tracks belong to no finding.

// Labels are numbered: unified-memory events by their kind, then two for each group, then those of the
// host's own code, then ranges by their name.
constexpr std::array kUmNames{
    "",          "Migration to the GPU", "Migration to the host", "CPU page fault",        "GPU page faults",
    "Thrashing", "Throttling",           "Remote mapping",        "Migration between GPUs"};
constexpr std::uint32_t kFirstGroupLabel = kUmNames.size();

bool is_migration(UmKind kind) { return kind == UmKind::htod || kind == UmKind::dtoh || kind == UmKind::dtod; }
bool is_drawn(UmKind kind) { return is_migration(kind) || kind == UmKind::cpu_fault || kind == UmKind::gpu_fault; }

std::string name_of_op(const Trace& trace, const Group& group) {
  if (group.is_copy()) return fmt::format("Copy {}", word(group.direction));
  if (group.kernel != 0) return short_name(trace.name(group.kernel));
  return std::string(word(group.kind));
}

// For a finding that has no fix, and so no evidence: the calls that it names in its phase, and the waits that
// serve them.
std::vector<GroupId> groups_at_site(const Trace& trace, const Timeline& timeline, const Finding& finding) {
  const auto api = finding.details.find("api");
  if (api == finding.details.end()) return {};
  const auto direction = finding.details.find("direction");
  const std::string site = site_key(finding.site);
  const auto named = [&](const Group& group) {
    return (!finding.phase || group.phase == finding.phase) && api->second == Detail(trace.name(group.api)) &&
           site_key(timeline.location(group).site) == site &&
           (direction == finding.details.end() || direction->second == Detail(std::string(word(group.direction))));
  };
  std::vector<GroupId> groups;
  for (GroupId id = 0; id < timeline.groups.size(); ++id) {
    const Group& group = timeline.groups[id];
    if (named(group) || (group.owner != kNoGroup && named(timeline.groups[group.owner]))) groups.push_back(id);
  }
  return groups;
}

}  // namespace

std::string Lane::group() const {
  if (kind == LaneKind::range) return "NVTX";
  if (kind == LaneKind::code || kind == LaneKind::thread) return "Host";
  if (kind >= LaneKind::um_in) return "Unified memory";
  return number == kRest ? "Other GPUs" : fmt::format("GPU {}", number);
}

std::string Lane::label() const {
  if (kind == LaneKind::range) return fmt::format("Level {}", number + 1);
  if (kind == LaneKind::code) return number == 0 ? "Own code" : fmt::format("Own code {}", number + 1);
  if (kind == LaneKind::thread) return number == kRest ? "Other threads" : fmt::format("Thread {}", number + 1);
  constexpr std::array kLabels{"Kernels", "To GPU", "To host", "On device", "To GPU", "To host", "Faults"};
  return kLabels[static_cast<std::size_t>(kind) - static_cast<std::size_t>(LaneKind::kernels)];
}

AddressRange addresses_of(const Finding& finding) {
  const auto address = finding.details.find("address"), bytes = finding.details.find("range_bytes");
  if (address == finding.details.end() || bytes == finding.details.end()) return {};
  const std::uint64_t begin = std::strtoull(std::get<std::string>(address->second).c_str(), nullptr, 16);
  return {begin, begin + std::get<std::int64_t>(bytes->second)};
}

namespace {

Paint paint_of(const Shape& copy) {
  const auto has = [&](MemoryKind kind) { return copy.src == kind || copy.dst == kind; };
  if (has(MemoryKind::pageable)) return Paint::pageable;
  if (has(MemoryKind::managed)) return Paint::managed;
  if (has(MemoryKind::pinned)) return Paint::pinned;
  return copy.direction == Direction::dtod || copy.direction == Direction::ptop ? Paint::device : Paint::unknown;
}

// Whether a filter excluded the node, so that it is in the timeline only for its effect on others.
bool is_filtered_out(const Trace& trace, const Timeline& timeline, const TimelineNode& node) {
  const Group& group = timeline.groups[node.group];  // The group of an excluded node has no API or kernel name.
  if (group.api != 0) return false;
  return node.has_call || group.kind != trace.shape(node.shape).kind || group.kernel != trace.shape(node.shape).name;
}

}  // namespace

Marks::Marks(const Trace& trace, const Timeline& timeline, std::vector<const Finding*> findings,
             const Evidence& evidence)
    : trace_(trace),
      timeline_(timeline),
      findings_(std::move(findings)),
      by_group_(timeline.groups.size()),
      own_code_(own_code_of(trace)) {
  for (std::size_t at = 0; at < findings_.size(); ++at) {
    const auto groups = evidence[at].empty() ? groups_at_site(trace, timeline, *findings_[at]) : evidence[at];
    for (const GroupId group : groups) by_group_[group] |= FindingBits{1} << at;
  }
  span_ = length(timeline.active) > 0 ? timeline.active : Interval{kMaxTime, -kMaxTime};
  trace.um.for_each([&](const UmEvent& event) {
    if (is_drawn(event.kind)) span_ = hull(span_, {event.start, std::max(event.start + 1, event.end)});
  });
  // A step that a range marks can begin long before its first call, and end long after its last.
  if (const Loop* loop = timeline.loop(); loop != nullptr && length(span_) > 0) {
    Interval steps = loop->span();
    if (!timeline.windows.empty())
      steps = {std::max(steps.start, timeline.windows.front().start), std::min(steps.end, timeline.windows.back().end)};
    if (length(steps) > 0) span_ = hull(span_, steps);
  }
  if (length(span_) < 0) span_ = {};
}

std::uint32_t Marks::track_of(const Track& track) {
  if (const auto found = track_ids_.find(track); found != track_ids_.end()) return found->second;
  if (tracks_.size() >= kMostTracks && track.findings != 0) return track_of({track.lane, track.paint});
  tracks_.push_back(track);
  return track_ids_[track] = tracks_.size() - 1;
}

std::uint32_t Marks::waiting_part(std::uint32_t track) {
  return track_of({tracks_[track].lane, Paint::wait, tracks_[track].findings});
}

Track Marks::call_track(const TimelineNode& node) const {
  const ApiRole role = timeline_.groups[node.group].traits.role;
  Paint paint = is_wait(role) ? Paint::wait : Paint::call;
  if (role == ApiRole::copy) paint = node.has_op() ? paint_of(trace_.shape(node.shape)) : Paint::unknown;
  if (role >= ApiRole::allocate && role <= ApiRole::vmm) paint = Paint::allocation;
  const std::int32_t thread = node.thread < kThreadLanes ? static_cast<std::int32_t>(node.thread) : Lane::kRest;
  return {{LaneKind::thread, thread}, paint, by_group_[node.group]};
}

Track Marks::op_track(const TimelineNode& node) {
  const Shape& shape = trace_.shape(node.shape);
  if (std::ranges::count(gpus_, shape.device) == 0 && gpus_.size() < kGpuLanes) gpus_.push_back(shape.device);
  Track track{{LaneKind::kernels, std::ranges::count(gpus_, shape.device) > 0 ? shape.device : Lane::kRest},
              Paint::kernel,
              by_group_[node.group]};
  if (shape.kind == OpKind::kernel || shape.kind == OpKind::graph) return track;
  track.paint = shape.kind == OpKind::copy ? paint_of(shape) : Paint::device;
  track.lane.kind = LaneKind::local;
  if (shape.kind == OpKind::copy && shape.direction == Direction::htod) track.lane.kind = LaneKind::htod;
  if (shape.kind == OpKind::copy && shape.direction == Direction::dtoh) track.lane.kind = LaneKind::dtoh;
  return track;
}

void Marks::walk_nodes(const Emit& emit) {
  // A group mostly keeps its thread and its shape, and so its two tracks.
  std::vector<Cached> calls(timeline_.groups.size()), ops(timeline_.groups.size());
  timeline_.nodes.for_each([&](const TimelineNode& node) {
    if (is_filtered_out(trace_, timeline_, node)) return;
    const std::uint32_t label = kFirstGroupLabel + 2 * node.group;
    const bool moves = timeline_.groups[node.group].kind != OpKind::kernel;
    if (node.has_call) {
      Cached& call = calls[node.group];
      if (call.key != node.thread) call = {node.thread, track_of(call_track(node))};
      const Paint paint = tracks_[call.track].paint;
      emit({.start = node.start,
            .end = node.end,
            .waited = paint == Paint::wait ? 0 : node.waited,
            .bytes = moves || paint == Paint::allocation ? node.bytes : 0,
            .track = call.track,
            .label = label});
    }
    if (!node.has_op()) return;
    Cached& op = ops[node.group];
    if (op.key != node.shape) op = {node.shape, track_of(op_track(node))};
    emit({.start = node.op_start,
          .end = node.op_end,
          .bytes = moves ? node.bytes : 0,
          .track = op.track,
          .label = label + 1});
  });
}

void Marks::walk_unified(const Emit& emit) {
  std::vector<AddressRange> addresses;
  addresses.reserve(findings_.size());
  for (const Finding* finding : findings_) addresses.push_back(addresses_of(*finding));
  trace_.um.for_each([&](const UmEvent& event) {
    if (!is_drawn(event.kind)) return;
    const bool moves = is_migration(event.kind);
    Track track{{LaneKind::faults}, Paint::fault};
    if (moves) track = {{event.kind == UmKind::dtoh ? LaneKind::um_out : LaneKind::um_in}, Paint::managed};
    for (std::size_t at = 0; at < findings_.size(); ++at) {
      const bool there = event.address >= addresses[at].begin && event.address < addresses[at].end;
      const bool then = event.start >= findings_[at]->span.start && event.start <= findings_[at]->span.end;
      if (there && then) track.findings |= FindingBits{1} << at;
    }
    emit({.start = event.start,
          .end = event.end,
          .bytes = moves ? event.value : 0,
          .track = track_of(track),
          .label = static_cast<std::uint32_t>(event.kind)});
  });
}

// Each range takes the first level that is free, so nested ones lie below each other.
void Marks::walk_ranges(const Emit& emit) {
  std::array<Ns, kRangeLanes> busy_until{};
  busy_until.fill(-kLongest);
  ranges_left_out_ = 0;
  std::vector<Range> together;  // Among ranges that start together, the longest is the outermost.
  const auto place = [&] {
    std::ranges::sort(together, std::greater(), &Range::end);
    for (const Range& range : together) {
      const auto level = std::ranges::find_if(busy_until, [&](Ns until) { return until <= range.start; });
      if (level == busy_until.end()) {
        ++ranges_left_out_;
        continue;
      }
      *level = range.end;
      emit({.start = range.start,
            .end = range.end,
            .track = track_of({{LaneKind::range, static_cast<std::int32_t>(level - busy_until.begin())}, Paint::range}),
            .label = first_name_label() + range.name});
    }
    together.clear();
  };
  trace_.ranges.for_each([&](const Range& range) {
    if (range.end < span_.start || range.start > span_.end) return;
    if (!together.empty() && (together.front().start != range.start || together.size() > 2 * kRangeLanes)) place();
    together.push_back(range);
  });
  place();
}

void Marks::walk_own_code(const Emit& emit) {
  own_code_.spans.for_each([&](const OwnCode::Span& code) {
    const Interval span{code.start, code.end};
    if (code.thread >= kThreadLanes || overlap(span, span_) <= 0 || timeline_.recorded_length(span) == 0) return;
    emit({.start = code.start,
          .end = code.end,
          .track = track_of({{LaneKind::code, static_cast<std::int32_t>(code.thread)}, Paint::code}),
          .label = first_code_label() + code.label});
  });
}

std::uint32_t Marks::first_code_label() const { return kFirstGroupLabel + 2 * timeline_.groups.size(); }

void Marks::for_each(const std::function<void(const Mark&)>& visit) {
  std::uint64_t serial = 0;
  const Emit emit = [&](Mark mark) {
    mark.serial = serial++;
    mark.start = std::clamp(mark.start, span_.start, span_.end);
    mark.end = std::clamp(mark.end, mark.start, span_.end);
    mark.waited = std::clamp<Ns>(mark.waited, 0, mark.end - mark.start);
    visit(mark);
  };
  walk_nodes(emit);
  walk_unified(emit);
  walk_ranges(emit);
  walk_own_code(emit);
}

Label Marks::label(std::uint32_t id) const {
  if (id < kFirstGroupLabel) return {kUmNames[id]};
  if (id >= first_name_label()) return {trace_.name(id - first_name_label())};
  if (id >= first_code_label()) return own_code_.labels[id - first_code_label()];
  id -= kFirstGroupLabel;
  const Group& group = timeline_.groups[id / 2];
  const Site& site = timeline_.location(group).site;
  const bool placed = !site.file.empty() || (!site.function.empty() && site.function != trace_.name(group.api));
  return {id % 2 == 0 ? trace_.name(group.api) : name_of_op(trace_, group), placed ? describe(site) : ""};
}

}  // namespace memtoll::html
