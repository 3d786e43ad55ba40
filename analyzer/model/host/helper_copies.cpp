#include "analyzer/model/host/helper_copies.hpp"

#include <algorithm>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/model/host/borrowed_lines.hpp"

namespace memtoll {
namespace {

// A thread that a helper wakes makes its next call within this time.
constexpr Ns kPrompt = 300 * kMicrosecond;
// The sampler misses many brief waits. So a wait counts at each step if it was seen in one of this many.
constexpr std::uint64_t kStepsForASample = 10;
// A sample can be early or late. So a line is named only if it has one of this many of a wait's samples.
constexpr std::uint64_t kSamplesForALine = 5;
// Later waits between two calls are judged together with this one.
constexpr std::size_t kMostTurns = 8;
// The sampler can miss all waits that are shorter than this.
constexpr Ns kTooBriefToSample = kMillisecond;
// One core copies about this many bytes in a second. It stands in for a staging time that was not seen.
constexpr double kUsualStaging = 10e9;

bool goes(const Trace& trace, const Event& event, Direction direction) {
  return event.has_op() && event.op.has_usable_times() && trace.shape(event.op.shape).direction == direction;
}

// A kernel can be queued behind an upload, so only the call is awaited. A download must have arrived.
Ns awaited_end(const Event& copy, Direction direction) {
  return direction == Direction::htod ? copy.call.end : std::max(copy.call.end, copy.op.end);
}

// `seen` is in order. Where two stretches meet, the later one holds the time.
const HostStretch* stretch_at(std::span<const HostStretch> seen, Ns time) {
  const auto later = std::ranges::upper_bound(seen, time, {}, &HostStretch::start);
  return later != seen.begin() && time <= later[-1].end ? &later[-1] : nullptr;
}

std::string_view note_on(Direction direction, bool sampled) {
  if (sampled) return "The library made this copy on a thread of its own, while your thread waited at this line.";
  return direction == Direction::htod
             ? "The library made this copy on a thread of its own. Your thread went on at this line just afterwards."
             : "The library made this copy on a thread of its own. The line that reads the value was not seen: it "
               "comes after this one, which made your thread's last CUDA call.";
}

}  // namespace

bool HelperCopies::Evidence::is_sampled() const { return sampled > 0 && sampled * kStepsForASample >= count; }

HelperCopies::HelperCopies(const OrderedEvents& events, Timeline& timeline, Receive receive)
    : trace_(events.trace()),
      timeline_(timeline),
      receive_(std::move(receive)),
      helper_stacks_(find_helper_stacks(trace_)),
      samples_(trace_.host),
      runs_(trace_, helper_stacks_, [this](HelperRun& run) { hand_over(run); }) {
  if (helper_stacks_.empty()) return;
  Samples samples(trace_.host);
  HelperRuns runs(trace_, helper_stacks_, [&](const HelperRun& run) {
    for (const Wait& wait : waits_in(run, samples)) weigh(wait);
  });
  events.for_each([&](const Event& event) { runs.take(event); });
}

void HelperCopies::add(const Event& event) {
  if (evidence_.empty() || !runs_.take(event)) receive_(event, {});
}

std::optional<HelperCopies::Wait> HelperCopies::wait_for(const HelperRun& run, Direction direction) const {
  if (!run.after) return std::nullopt;
  const bool up = direction == Direction::htod;
  Wait wait{
      .key = {direction, up ? run.after->stack : run.before.stack}, .from = run.before.end, .end = run.before.end};
  for (std::size_t at = 0; at < run.events.size(); ++at) {
    const Event& event = run.events[at];
    if (!goes(trace_, event, direction)) continue;
    if (event.continues || awaited_end(event, direction) > run.after->start) return std::nullopt;
    if (wait.bytes == 0) wait.first = at;
    wait.last = at;
    wait.end = std::max(wait.end, awaited_end(event, direction));
    wait.bytes += event.op.bytes;
  }
  wait.prompt = run.after->start - wait.end < kPrompt;
  // A small upload takes no time to stage.
  return wait.bytes > (up ? kSmallCopy : 0) && wait.end > run.before.end ? std::optional(wait) : std::nullopt;
}

void HelperCopies::note_sample(Wait& wait, const HostStretch* stretch) {
  if (stretch == nullptr || stretch->state == HostState::running) return;
  wait.elsewhere = waits_in_python(trace_.stack(stretch->stack));
  if (!wait.elsewhere && seen_places_[places_.index_of(*stretch)].activity == HostActivity::threads)
    wait.sample = *stretch;
}

// A new wait begins where the thread was seen to run since the last download, or to wait at another line.
std::vector<HelperCopies::Wait> HelperCopies::split(const HelperRun& run, const Wait& downloads,
                                                    std::span<const HostStretch> seen) {
  std::vector<Wait> waits;
  for (std::size_t at = downloads.first; at <= downloads.last; ++at) {
    const Event& event = run.events[at];
    if (!goes(trace_, event, Direction::dtoh)) continue;
    Wait next{.key = downloads.key, .first = at, .from = waits.empty() ? downloads.from : waits.back().end};
    note_sample(next, stretch_at(seen, event.call.start));
    bool is_new = waits.empty();
    if (!is_new) {
      const Wait& last = waits.back();
      for (; !seen.empty() && seen.front().start < event.call.start; seen = seen.subspan(1)) {
        if (seen.front().state == HostState::running && seen.front().start >= run.events[last.last].call.start)
          next.from = std::max(next.from, std::min(seen.front().end, event.call.start));
        if (seen.front().end >= event.call.start) break;
      }
      is_new = next.from > last.end ||
               (next.sample && last.sample && places_.index_of(*next.sample) != places_.index_of(*last.sample));
      next.key.turn = std::min(waits.size(), kMostTurns);
    }
    if (is_new) waits.push_back(next);
    Wait& wait = waits.back();
    wait.last = at;
    wait.end = std::max({wait.end, wait.from, awaited_end(event, Direction::dtoh)});
    wait.bytes += event.op.bytes;
    wait.prompt = run.after && run.after->start - wait.end < kPrompt;
  }
  return waits;
}

std::vector<HelperCopies::Wait> HelperCopies::waits_in(const HelperRun& run, Samples& samples) {
  std::optional<Wait> down = wait_for(run, Direction::dtoh), up = wait_for(run, Direction::htod);
  if (!run.after || (!down && !up)) return {};
  std::vector<HostStretch> seen;
  for (; !samples.done() && samples.peek().start < run.after->start; samples.advance()) {
    const HostStretch& stretch = samples.peek();
    if (stretch.thread == run.before.thread && stretch.stack != 0 && stretch.end > run.before.end)
      seen.push_back(stretch);
  }
  if (up && up->prompt) {
    note_sample(*up, stretch_at(seen, run.events[up->last].call.start));
    // A gap's first sample stands for all the time before it. So one that saw the upload says nothing of the download.
    std::erase_if(seen, [&](const HostStretch& stretch) { return up->sample && stretch.start == up->sample->start; });
  }
  std::vector<Wait> waits = down ? split(run, *down, seen) : std::vector<Wait>();
  if (up) waits.push_back(*up);
  return waits;
}

void HelperCopies::weigh(const Wait& wait) {
  Evidence& evidence = evidence_[wait.key];
  ++evidence.count;
  evidence.prompt += wait.prompt ? 1 : 0;
  evidence.elsewhere += wait.elsewhere ? 1 : 0;
  const Ns possible = wait.end - wait.from;
  accumulate(evidence.longest_possible, wait.key.direction == Direction::htod
                                            ? std::min(possible, time_at_rate(wait.bytes, kUsualStaging))
                                            : possible);
  if (!wait.sample) return;
  ++evidence.sampled;
  accumulate(evidence.sampled_time, wait.end - std::max(wait.sample->start, wait.from));
  ++evidence.places[places_.index_of(*wait.sample)];
}

bool HelperCopies::counts(const Wait& wait) {
  const Evidence& evidence = evidence_[wait.key];
  const bool up = wait.key.direction == Direction::htod;
  if (wait.elsewhere || evidence.elsewhere > evidence.sampled) return false;
  if (up && !(wait.prompt && evidence.is_prompt())) return false;
  return evidence.is_sampled() || (!up && evidence.is_prompt()) || trace_.host.empty() ||
         evidence.longest_possible < kTooBriefToSample * static_cast<Ns>(evidence.count);
}

Ns HelperCopies::start_of(const Wait& wait) {
  const Evidence& evidence = evidence_[wait.key];
  if (wait.sample) return std::max(wait.from, wait.sample->start);
  if (evidence.is_sampled())
    return std::max(wait.from, wait.end - evidence.sampled_time / static_cast<Ns>(evidence.sampled));
  return wait.key.direction == Direction::htod ? wait.end - time_at_rate(wait.bytes, kUsualStaging) : wait.from;
}

std::uint32_t HelperCopies::location_of(const Wait& wait, const Call& copy) {
  Evidence& evidence = evidence_[wait.key];
  const bool sampled = evidence.is_sampled();
  HostPlaceId place = sampled && wait.sample ? places_.index_of(*wait.sample) : 0;
  if (const auto votes = evidence.places.find(place);
      sampled && (votes == evidence.places.end() || votes->second * kSamplesForALine < evidence.sampled)) {
    place = std::ranges::max_element(evidence.places, {}, [](const auto& vote) { return vote.second; })->first;
  }
  const auto [known, is_first] = evidence.locations.try_emplace(place);
  if (!is_first) return known->second;
  Location location = locate(trace_, copy.stack, copy.api);
  Site site = sampled ? seen_places_[place].location.site : locate(trace_, wait.key.stack, 0).site;
  if (!sampled) {
    site.via.clear();
    site.library.reset();
  }
  site.note = note_on(wait.key.direction, sampled);
  location.site = with_calling_frame(std::move(site), location.site);
  const bool is_certain = sampled || (wait.key.direction == Direction::dtoh && evidence.is_prompt());
  location.helper_wait = is_certain ? HelperWait::seen : HelperWait::assumed;
  const auto next = static_cast<std::uint32_t>(timeline_.locations.size());
  const auto [entry, added] =
      locations_.try_emplace({site_key(location.site) + location.site.note, location.helper_wait}, next, 0);
  auto& [index, most] = entry->second;
  if (added) timeline_.locations.emplace_back();
  if (added || evidence.count > most) timeline_.locations[index] = std::move(location);
  most = std::max(most, evidence.count);
  return known->second = index;
}

void HelperCopies::hand_over(HelperRun& run) {
  std::vector<Wait> waits = waits_in(run, samples_);
  std::erase_if(waits, [&](const Wait& wait) { return !counts(wait); });
  Ns now = run.before.end;
  for (std::size_t at = 0; at < run.events.size(); ++at) {
    Event event = run.events[at];
    Handover handover{.moved = !waits.empty()};
    // The calls that prepare a copy come when its wait begins, and take no time of their own.
    Ns start = event.call.start, end = now;
    for (const Wait& wait : waits) {
      if (at <= wait.last) start = std::min(start, start_of(wait));
      if (at < wait.first || at > wait.last || !goes(trace_, event, wait.key.direction)) continue;
      handover.location = location_of(wait, event.call);
      end = awaited_end(event, wait.key.direction);
    }
    if (handover.moved) {
      event.call.thread = run.before.thread;
      if (!event.has_op() && run.after) event.call.stack = run.after->stack;
      event.call.start = std::max(now, start);
      event.call.end = now = std::max(event.call.start, end);
    }
    receive_(event, handover);
  }
}

}  // namespace memtoll
