#include "analyzer/model/replay/limits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string>

namespace memtoll {
namespace {

// The recorder's cost matters for calls that take less than this.
constexpr Ns kSmallCall = 50 * kMicrosecond;

// Whether one saving is enough above another to be worth a sentence.
bool clearly_more(Ns more, Ns less) { return more - less > std::max(kMillisecond, more / 5); }

void append(std::string& text, const std::string& sentence) { text += text.empty() ? sentence : ' ' + sentence; }

std::string where(const Timeline& timeline, const Pace& pace) {
  return (timeline.host.places[pace.place].located ? "at " : "before ") +
         describe(timeline.location_of(pace.place, pace.group).site);
}

std::string_view name_of(const Timeline& timeline, const Pace& pace) {
  if (pace.beside) return "another thread";
  switch (timeline.host.places[pace.place].activity) {
    case HostActivity::loader:
      return "the loader";
    case HostActivity::queue:
      return "the queue";
    case HostActivity::sleep:
      return "the sleep";
    default:
      return "the input";
  }
}

std::string doubt_about(const Timeline& timeline, const Pace& pace) {
  if (timeline.host.places[pace.place].activity == HostActivity::unseen) {
    return fmt::format("The capture does not show whether {} works or waits {}, so the range covers both.",
                       pace.beside ? "another thread" : "the host", where(timeline, pace));
  }
  return fmt::format(
      "The wait {} may end at a set time, or last as long whenever it begins. The capture cannot tell, so the range "
      "covers both.",
      where(timeline, pace));
}

}  // namespace

void explain_limits(const Timeline& timeline, SavingCalculator& calculator, const Selection& made,
                    const Selection& added, Finding& finding) {
  const std::vector<Pace>& paces = timeline.host.paces;
  const Ns low = calculator.gain(made, added, Bound::low), expected = calculator.gain(made, added),
           high = calculator.gain(made, added, Bound::high);
  const Scenario& fixed = calculator.replayed(made + added, Bound::expected);
  if (fixed.pace != 0 && clearly_more(calculator.unpaced_gain(made, added), expected)) {
    const Pace& pace = paces[fixed.pace];
    append(finding.why,
           fmt::format("Once this is fixed, {} sets the pace, {}.", name_of(timeline, pace), where(timeline, pace)));
    finding.details["then_limited_by"] = std::string(name_of(timeline, pace));
  }
  const Pace& at_worst = paces[calculator.replayed(made + added, Bound::low).pace];
  if (at_worst.holds.low && !at_worst.holds.high && clearly_more(high, low)) {
    append(at_worst.holds.expected ? finding.why : finding.basis, doubt_about(timeline, at_worst));
  } else if (timeline.recorder.unknown && clearly_more(high, low) && finding.blocked > 0 &&
             finding.blocked < kSmallCall * static_cast<Ns>(finding.count)) {
    append(finding.basis, "The tool that recorded this adds an unknown time to each call, which widens the range.");
  }
}

}  // namespace memtoll
