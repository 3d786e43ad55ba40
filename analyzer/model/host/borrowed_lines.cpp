#include "analyzer/model/host/borrowed_lines.hpp"

#include <algorithm>
#include <utility>

#include "analyzer/base/function_names.hpp"

namespace memtoll {

bool BorrowedLines::is_in_backward(StackId stack) {
  const auto [known, added] = in_backward_.try_emplace(stack);
  if (added) {
    known->second = std::ranges::any_of(trace_.stack(stack), [](const Frame& frame) {
      return contains(frame.function, "run_backward") || frame.file.ends_with("torch/autograd/__init__.py");
    });
  }
  return known->second;
}

void BorrowedLines::vote(const TimelineNode& node, const Call& call, const SampledTime& samples) {
  const std::uint32_t id = timeline_.groups[node.group].location;
  const Location& location = timeline_.locations[id];
  const bool is_jax = location.framework == Framework::jax;
  if (location.site.line != 0 || (!is_jax && location.framework != Framework::pytorch)) return;
  for (const SampledTime::Stretch& stretch : samples.recent()) {
    if (stretch.thread == call.thread || stretch.end < node.start) continue;
    if (timeline_.host.places[stretch.place].location.site.line == 0) continue;
    if (is_jax ? stretch.thread == samples.busiest_python_thread() : is_in_backward(stretch.stack))
      ++votes_[id][stretch.place];
  }
}

void BorrowedLines::finish() {
  for (const auto& [id, votes] : votes_) {
    const auto most = std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; });
    Site site = timeline_.host.places[most->first].location.site;
    Site& own = timeline_.locations[id].site;
    site.via = own.via;
    site.library.reset();
    timeline_.locations[id].borrowed = true;
    site.note = "The framework made this call on a thread of its own, while your thread stood at this line.";
    own = std::move(site);
  }
}

}  // namespace memtoll
