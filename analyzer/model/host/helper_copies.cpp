#include "analyzer/model/host/helper_copies.hpp"

#include <algorithm>

#include "analyzer/base/arithmetic.hpp"

namespace memtoll {
namespace {

// A thread that a helper wakes makes its next call within this time.
constexpr Ns kPrompt = 300 * kMicrosecond;
// The sampler misses many brief waits. So a wait counts at each step if it was seen in one of this many.
constexpr std::uint64_t kStepsForASample = 10;
// It can miss all waits that are shorter than this.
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
    for (const Wait& wait : waits_in(run, samples)) weigh(run, wait);
  });
  events.for_each([&](const Event& event) { runs.take(event); });
}

void HelperCopies::add(const Event& event) {
  if (evidence_.empty() || !runs_.take(event)) receive_(event, {});
}

std::optional<HelperCopies::Wait> HelperCopies::wait_for(const HelperRun& run, Direction direction) const {
  if (!run.after) return std::nullopt;
  const bool up = direction == Direction::htod;
  Wait wait{.key = {direction, up ? run.after->stack : run.before.stack}, .end = run.before.end};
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

std::vector<HelperCopies::Wait> HelperCopies::waits_in(const HelperRun& run, Samples& samples) {
  std::optional<Wait> down = wait_for(run, Direction::dtoh), up = wait_for(run, Direction::htod);
  if (!run.after || (!down && !up)) return {};
  for (; !samples.done() && samples.peek().start < run.after->start; samples.advance()) {
    const HostStretch& stretch = samples.peek();
    if (stretch.thread != run.before.thread || stretch.stack == 0 || stretch.end <= run.before.end) continue;
    const auto holds = [&](std::size_t at) {
      const Ns time = run.events[at].call.start;
      return stretch.start <= time && time <= stretch.end &&
             seen_places_[places_.index_of(stretch)].activity == HostActivity::threads;
    };
    // A gap's first sample stands for all the time before it. So one that saw the upload says nothing of the download.
    if (up && up->prompt && holds(up->last)) {
      up->sample = stretch;
    } else if (down && !down->sample && holds(down->first)) {
      down->sample = stretch;
    }
  }
  std::vector<Wait> waits;
  if (down) waits.push_back(*down);
  if (up) waits.push_back(*up);
  return waits;
}

void HelperCopies::weigh(const HelperRun& run, const Wait& wait) {
  Evidence& evidence = evidence_[wait.key];
  ++evidence.count;
  evidence.prompt += wait.prompt ? 1 : 0;
  const Ns possible = wait.end - run.before.end;
  accumulate(evidence.longest_possible, wait.key.first == Direction::htod
                                            ? std::min(possible, time_at_rate(wait.bytes, kUsualStaging))
                                            : possible);
  if (!wait.sample) return;
  ++evidence.sampled;
  accumulate(evidence.sampled_time, wait.end - std::max(wait.sample->start, run.before.end));
  ++evidence.places[places_.index_of(*wait.sample)];
}

bool HelperCopies::counts(const Wait& wait) {
  const Evidence& evidence = evidence_[wait.key];
  const bool up = wait.key.first == Direction::htod;
  if (up && !(wait.prompt && evidence.is_prompt())) return false;
  return evidence.is_sampled() || (!up && evidence.is_prompt()) || trace_.host.empty() ||
         evidence.longest_possible < kTooBriefToSample * static_cast<Ns>(evidence.count);
}

Ns HelperCopies::start_of(const Wait& wait, const HelperRun& run) {
  const Evidence& evidence = evidence_[wait.key];
  if (wait.sample) return wait.sample->start;
  if (evidence.is_sampled()) return wait.end - evidence.sampled_time / static_cast<Ns>(evidence.sampled);
  return wait.key.first == Direction::htod ? wait.end - time_at_rate(wait.bytes, kUsualStaging) : run.before.end;
}

std::uint32_t HelperCopies::location_of(const Wait& wait, const Call& copy) {
  Evidence& evidence = evidence_[wait.key];
  if (evidence.location) return *evidence.location;
  const auto [direction, stack] = wait.key;
  const bool sampled = evidence.is_sampled();
  Location location = locate(trace_, copy.stack, copy.api);
  if (sampled) {
    const auto most = std::ranges::max_element(evidence.places, {}, [](const auto& vote) { return vote.second; });
    location.site = seen_places_[most->first].location.site;
  } else {
    location.site = locate(trace_, stack, 0).site;
    location.site.via.clear();
    location.site.library.reset();
  }
  location.site.note = note_on(direction, sampled);
  const bool is_certain = sampled || (direction == Direction::dtoh && evidence.is_prompt());
  location.helper_wait = is_certain ? HelperWait::seen : HelperWait::assumed;
  const auto next = static_cast<std::uint32_t>(timeline_.locations.size());
  const auto [entry, added] =
      locations_.try_emplace({site_key(location.site) + location.site.note, location.helper_wait}, next);
  if (added) timeline_.locations.push_back(std::move(location));
  return evidence.location.emplace(entry->second);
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
      if (at <= wait.last) start = std::min(start, start_of(wait, run));
      if (!goes(trace_, event, wait.key.first)) continue;
      handover.location = location_of(wait, event.call);
      end = awaited_end(event, wait.key.first);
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
