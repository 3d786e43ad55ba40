#include "analyzer/model/steps/phases.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "analyzer/model/steps/marked.hpp"
#include "analyzer/model/steps/step_times.hpp"

namespace memtoll::steps {
namespace {

// Each attempt walks a part of the sequence a few times.
constexpr std::size_t kMostAttempts = 12;
constexpr std::size_t kMostInnerLevels = 2;
constexpr double kFewestInnerSteps = 3.5;  // In each step of the loop around them.
// A step made of layers is a loop too, but of little interest unless it is most of the step, or often meets the host.
constexpr double kInnerShare = 0.6;
constexpr double kInnerShareWithHost = 0.2;
// A loop without kernels is the program's loop only if it takes this share of the time.
constexpr double kCopyLoopShare = 0.5;
// Any other loop must take this share of the time, or of the kernels' time. Compiling or loading can dwarf the first.
constexpr double kMainLoopShare = 0.25;
// Steps are even if, at their median time, they would fill this share of their loop. A few uneven ones are chance.
constexpr double kEvenSteps = 0.35;
constexpr std::uint64_t kFewSteps = 8;
// Ranges are steps if they fill this share of the time from the first to the last.
constexpr double kFilledByRanges = 0.9;
constexpr double kFilledByRangesAlone = 0.5;  // Where the calls show no loop.

struct Found {
  Loop loop;
  Recurrence entries;  // Where its calls lie in the sequence, with the warm-up, and how many they are.
  bool can_be_main = true;
};

double evenness(const LoopLevel& level) {
  return share(static_cast<double>(level.steps) * level.median_step, level.duration);
}

class LoopFinder {
 public:
  LoopFinder(const OrderedEvents& events, Locator& locator)
      : trace_(events.trace()), sequence_(sequence_of(events, locator)), rhythms_(find_rhythms(sequence_)) {
    // The time between a filter's spans belongs to the steps. Only a pause in the recording does not.
    if (trace_.windows.size() > 1 && !trace_.filtered) windows_ = trace_.windows;
  }

  Phases find() {
    std::vector<Found> all = loops_by_rhythm();
    auto main = std::ranges::find_if(all, &Found::can_be_main);
    if (std::optional<Found> marked = loop_by_ranges(main == all.end() ? nullptr : &*main)) {
      std::erase_if(all, [&](const Found& other) { return overlap(other.loop.issued, marked->loop.issued) > 0; });
      main = all.insert(all.begin(), std::move(*marked));
    }
    Phases phases;
    if (main != all.end()) {
      add_inner_levels(*main);
      phases.main = main - all.begin();
    }
    for (Found& found : all) phases.loops.push_back(std::move(found.loop));
    return phases;
  }

 private:
  std::vector<Found> loops_by_rhythm() const {
    std::vector<Found> all;
    const auto is_taken = [&](const Recurrence& rhythm) {
      return std::ranges::any_of(all, [&](const Found& found) {
        return rhythm.first <= found.entries.last && found.entries.first <= rhythm.last;
      });
    };
    std::vector<Rhythm> left = rhythms_;
    for (std::size_t attempt = 0; attempt < kMostAttempts && !left.empty(); ++attempt) {
      const Rhythm& outer = outermost_around(sequence_, left, left.front());
      const SignatureId tried = outer.anchor;
      std::optional<Found> found = loop_of(outer);
      const auto overlaps = [&](const Found& other) { return overlap(other.loop.issued, found->loop.issued) > 0; };
      if (found && std::ranges::none_of(all, overlaps)) all.push_back(std::move(*found));
      std::erase_if(left, [&](const Rhythm& rhythm) { return rhythm.anchor == tried || is_taken(rhythm); });
    }
    return all;
  }

  std::optional<Found> loop_of(const Rhythm& rhythm) const {
    const std::optional<Cut> cut = cut_by_rhythm(sequence_, rhythm);
    std::optional<Loop> loop = cut ? time_steps(sequence_, *cut, windows_) : std::nullopt;
    if (!loop || (rhythm.count < kFewSteps && loop->paused == 0 && evenness(*loop) < kEvenSteps)) return std::nullopt;
    const double of_the_time = share(loop->duration, sequence_.total.time);
    const double of_the_kernels = share(rhythm.covered.kernel_time, sequence_.total.kernel_time);
    const bool can_be_main =
        cut->runs_kernels ? std::max(of_the_time, of_the_kernels) >= kMainLoopShare : of_the_time >= kCopyLoopShare;
    Found found{std::move(*loop), rhythm, can_be_main};
    found.entries.first = cut->first_entry;
    return found;
  }

  // A profiler's steps always win. Other ranges win unless the calls show a loop around them.
  std::optional<Found> loop_by_ranges(const Found* by_rhythm) const {
    const std::vector<RepeatedRange> all = repeated_ranges(trace_);
    auto chosen = std::ranges::find_if(all, &RepeatedRange::is_profiler_step);
    const auto marks_steps = [&](const RepeatedRange& ranges) {
      const double filled = share(ranges.covered, length(ranges.span));
      if (by_rhythm == nullptr)
        return filled >= kFilledByRangesAlone &&
               share(length(ranges.span), sequence_.total.time) >= kFilledByRangesAlone;
      const Interval issued = by_rhythm->loop.issued;
      return filled >= kFilledByRanges && 2 * overlap(ranges.span, issued) > length(issued) &&
             (ranges.count <= by_rhythm->entries.count + 1 || ranges.is_named_as_step());
    };
    if (chosen == all.end()) {
      chosen = std::ranges::find_if(
          all, [&](const RepeatedRange& ranges) { return ranges.is_named_as_step() && marks_steps(ranges); });
    }
    if (chosen == all.end()) chosen = std::ranges::find_if(all, marks_steps);
    if (chosen == all.end()) return std::nullopt;
    std::optional<Loop> loop = time_steps(sequence_, cut_by_ranges(trace_, *chosen), windows_);
    if (!loop) return std::nullopt;
    Found found{std::move(*loop), {.count = chosen->count}};
    sequence_.walk(0, [&](std::uint64_t index, const Entry& entry) {
      if (entry.time >= chosen->span.end) return false;
      (entry.time < chosen->span.start ? found.entries.first : found.entries.last) = index;
      if (entry.time >= chosen->span.start && sequence_.signatures[entry.signature].action != Action::other)
        ++found.entries.covered.calls;
      return true;
    });
    return found;
  }

  void add_inner_levels(Found& found) const {
    Recurrence outer = found.entries;
    Ns outer_time = found.loop.recorded_time();
    std::uint64_t outer_steps = found.loop.steps;
    while (found.loop.inner.size() < kMostInnerLevels) {
      const Rhythm* inner = main_rhythm_within(rhythms_, outer, kFewestInnerSteps * static_cast<double>(outer.count));
      if (inner == nullptr || inner->members.size() < 2 || !(inner->periodic || inner->involves_host)) return;
      const LoopLevel level = time_inner_steps(sequence_, found.entries.first, found.loop, outer_steps, *inner);
      const bool meets_host = inner->involves_host && level.steps >= kFewSteps * outer_steps;
      if (share(level.duration, outer_time) < (meets_host ? kInnerShareWithHost : kInnerShare)) return;
      found.loop.inner.push_back(level);
      outer = *inner;
      outer_steps = level.steps;
      outer_time = level.duration;
    }
  }

  const Trace& trace_;
  Sequence sequence_;
  std::vector<Rhythm> rhythms_;
  std::span<const Interval> windows_;
};

}  // namespace
}  // namespace memtoll::steps

namespace memtoll {

Phases find_phases(const OrderedEvents& events, Locator& locator) { return steps::LoopFinder(events, locator).find(); }

Phases find_phases(const Trace& trace) {
  std::vector<Location> locations;
  Locator locator(trace, locations);
  return find_phases(OrderedEvents(trace), locator);
}

}  // namespace memtoll
