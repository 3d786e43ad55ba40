#include "analyzer/model/replay/pacing.hpp"

#include <algorithm>

namespace memtoll {

Pacing::Pacing(const HostUse& host, const Scenario& scenario) : unpaced_(scenario.unpaced) {
  for (const Pace& pace : host.paces) {
    paces_.push_back({.holds = pace.holds[scenario.bound],
                      .ready = scenario.edits.ready.contains(pace.place),
                      .beside = pace.beside,
                      .queue = host.places[pace.place].activity == HostActivity::queue});
  }
}

Ns Pacing::start_of(const TimelineNode& node, const Gap& gap) {
  const Ns worked = gap.from + std::max<Ns>(0, node.work.ns() - gap.saved);
  const Ns start = node.waited_for_threads ? std::max(gap.unpaced, worked) : gap.unpaced;
  if (node.pace == 0) return start;
  State& pace = paces_[node.pace];
  if (pace.beside) return beside_the_loop(node, gap, pace);
  if (!pace.shift || node.restarts_pace) {
    pace.shift = start - node.start;
    return start;
  }
  const Ns waited = node.paced.ns();
  const Ns arrival = std::max(worked, gap.unpaced - std::min(waited, gap.tail));
  if (pace.ready) return std::min(arrival, std::max(worked, gap.from + node.gap - waited - gap.saved));
  if (!pace.holds || unpaced_) return start;
  ++pace.bound;
  // If a thread with CUDA calls fills the queue, the replay knows when it does.
  if (pace.queue && node.waited_for_threads) return start;
  return std::max(arrival, node.start + *pace.shift);
}

Ns Pacing::beside_the_loop(const TimelineNode& node, const Gap& gap, State& pace) const {
  if (!pace.holds) return gap.unpaced;
  if (unpaced_) return std::min(gap.unpaced, std::max(gap.from, gap.latest_call));
  const Ns worked = gap.from + std::max<Ns>(0, node.paced.ns() - gap.saved);
  if (!node.waited_for_threads || worked > gap.unpaced) ++pace.bound;
  return node.waited_for_threads ? std::max(worked, gap.unpaced) : gap.unpaced;
}

std::uint16_t Pacing::most_binding() const {
  return static_cast<std::uint16_t>(std::ranges::max_element(paces_, {}, &State::bound) - paces_.begin());
}

}  // namespace memtoll
