#include "analyzer/model/host/borrowed_lines.hpp"

#include <algorithm>
#include <utility>

#include "analyzer/base/function_names.hpp"
#include "analyzer/model/sites/owner.hpp"
#include "memtoll/facts.hpp"

namespace memtoll {
namespace {

// A thread that is blocked under JAX counts this many times as much as the busiest one, which may only load data.
constexpr std::uint64_t kVotesWhenBlocked = 16;

}  // namespace

Site with_calling_frame(Site line, const Site& own) {
  Frame frame;
  frame.function = own.function;
  line.stack.insert(line.stack.begin(), own.stack.empty() ? frame : own.stack.front());
  return line;
}

bool BorrowedLines::is_in_backward(StackId stack) {
  const auto [known, added] = in_backward_.try_emplace(stack);
  if (added) {
    known->second = std::ranges::any_of(trace_.stack(stack), [](const Frame& frame) {
      return contains(frame.function, "run_backward") || frame.file.ends_with("torch/autograd/__init__.py");
    });
  }
  return known->second;
}

std::uint64_t BorrowedLines::weight_for_jax(const SampledTime::Stretch& stretch, const SampledTime& samples) {
  if (timeline_.host.places[stretch.place].activity == HostActivity::threads) {
    const auto [known, added] = waits_for_jax_.try_emplace({stretch.thread, stretch.stack});
    if (added) {
      const Stack& stack = trace_.stack(stretch.stack);
      const auto is_jax = [](const Frame& frame) { return sites::framework_of(frame) == Framework::jax; };
      // A jitted function is called without a Python frame of JAX's, so the main thread needs none.
      const bool is_main = trace_.facts.number(fact::pid) == stretch.thread;
      known->second = !waits_in_python(stack) && (is_main || std::ranges::any_of(stack, is_jax));
    }
    if (known->second) return kVotesWhenBlocked;
  }
  return stretch.thread == samples.busiest_python_thread() ? 1 : 0;
}

void BorrowedLines::vote(const TimelineNode& node, const Call& call, const SampledTime& samples) {
  const std::uint32_t id = timeline_.groups[node.group].location;
  const Location& location = timeline_.locations[id];
  const bool is_jax = location.framework == Framework::jax;
  if (location.site.line != 0 || (!is_jax && location.framework != Framework::pytorch)) return;
  for (const SampledTime::Stretch& stretch : samples.recent()) {
    if (stretch.thread == call.thread || stretch.end < node.start) continue;
    if (timeline_.host.places[stretch.place].location.site.line == 0) continue;
    const std::uint64_t weight = is_jax ? weight_for_jax(stretch, samples) : is_in_backward(stretch.stack) ? 1 : 0;
    if (weight > 0) votes_[id][stretch.place] += weight;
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
    own = with_calling_frame(std::move(site), own);
  }
}

}  // namespace memtoll
