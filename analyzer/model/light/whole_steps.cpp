#include "analyzer/model/light/whole_steps.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <unordered_map>

#include "analyzer/trace/api_traits_cache.hpp"
#include "analyzer/trace/events.hpp"
#include "memtoll/facts.hpp"

namespace memtoll::light {
namespace {

// Calls with one signature come from one place, and so from the same point of a step.
using CallSignature = std::tuple<std::uint32_t, StackId, NameId>;
using VisitCall = std::function<void(std::size_t window, const Call& call, ApiRole role)>;

CallSignature signature_of(const Call& call) { return {call.thread, call.stack, call.api}; }

// Polls and allocations come and go by their own rules, so they are left out.
void for_each_call(const OrderedEvents& events, const VisitCall& visit) {
  const std::vector<Interval>& windows = events.trace().light->windows;
  ApiTraitsCache traits(events.trace());
  std::size_t window = 0;
  events.for_each([&](const Event& event) {
    if (!event.opens_call()) return;
    while (window < windows.size() && windows[window].end <= event.call.start) ++window;
    const ApiRole role = traits.of(event.call.api).role;
    if (window == windows.size() || event.call.start < windows[window].start) return;
    if (event.has_op() || is_synchronization(role)) visit(window, event.call, role);
  });
}

// Sums over the stretches from one call of a signature to its next in the same window.
struct Repeats {
  std::uint64_t count = 0;
  std::uint64_t calls = 0;  // Of its thread.
  std::optional<std::size_t> window;
  std::uint64_t position = 0;  // Of its latest call among its thread's.
};

// The call that comes least often while still spanning much of the windows. That is a call that the outermost loop
// makes once in each step, and not one of a layer, nor one of a thread that only watches.
std::optional<CallSignature> find_anchor(const OrderedEvents& events) {
  std::map<CallSignature, Repeats> all;
  std::unordered_map<std::uint32_t, std::uint64_t> positions;
  std::uint64_t most_calls = 0;
  for_each_call(events, [&](std::size_t window, const Call& call, ApiRole /*role*/) {
    const std::uint64_t position = ++positions[call.thread];
    Repeats& repeats = all[signature_of(call)];
    if (repeats.window == window) {
      ++repeats.count;
      repeats.calls += position - repeats.position;
      most_calls = std::max(most_calls, repeats.calls);
    }
    repeats.window = window;
    repeats.position = position;
  });
  std::optional<CallSignature> anchor;
  std::pair<std::uint64_t, std::uint64_t> best;
  for (const auto& [signature, repeats] : all) {
    if (repeats.count == 0 || 3 * repeats.calls < most_calls) continue;
    const std::pair rank(repeats.calls / repeats.count, repeats.calls);
    if (!anchor || rank > best) std::tie(anchor, best) = std::pair(signature, rank);
  }
  return anchor;
}

// After a window, CUPTI 13.0 lets further launches of a graph overwrite the end times of its last recorded launch. So
// this returns, for each window, when the first launch began that is the last of its graph and outlasts the window.
std::vector<Ns> ends_of_sound_times(const OrderedEvents& events) {
  const Trace& trace = events.trace();
  const std::vector<Interval>& windows = trace.light->windows;
  std::map<std::pair<std::size_t, std::uint32_t>, Interval> last_launches;  // By window and graph.
  events.for_each([&](const Event& event) {
    const std::uint32_t graph = trace.shape(event.op.shape).graph;
    const auto window = std::ranges::upper_bound(windows, event.time(), {}, &Interval::end);
    if (graph == 0 || !event.has_call() || window == windows.end() || event.time() < window->start) return;
    Interval& launch = last_launches[{window - windows.begin(), graph}];
    launch = {event.time(), launch.start == event.time() ? std::max(launch.end, event.op.end) : event.op.end};
  });
  std::vector<Ns> ends(windows.size(), kMaxTime);
  for (const auto& [key, launch] : last_launches) {
    if (launch.end > windows[key.first].end) ends[key.first] = std::min(ends[key.first], launch.start);
  }
  return ends;
}

struct WindowContent {
  Ns sound_until = kMaxTime;
  std::optional<Interval> anchors;  // From its first anchor to its last.
  std::optional<Ns> first_drain;    // The end of its first call that may have waited for work from before the window.
  std::uint64_t calls = 0;
  std::uint64_t calls_of_steps = 0;  // Those that the whole steps of other windows make too.

  bool has_steps() const { return anchors && length(*anchors) > 0; }
};

std::vector<WindowContent> contents_of(const OrderedEvents& events) {
  const std::optional<CallSignature> anchor = find_anchor(events);
  std::vector<WindowContent> contents(events.trace().light->windows.size());
  std::ranges::transform(ends_of_sound_times(events), contents.begin(),
                         [](Ns end) { return WindowContent{.sound_until = end}; });
  for_each_call(events, [&](std::size_t window, const Call& call, ApiRole role) {
    WindowContent& content = contents[window];
    ++content.calls;
    if (!content.first_drain && is_wait(role)) content.first_drain = call.end;
    if (signature_of(call) == anchor && call.start <= content.sound_until)
      content.anchors = {content.anchors ? content.anchors->start : call.start, call.start};
  });
  std::set<CallSignature> in_steps;
  for_each_call(events, [&](std::size_t window, const Call& call, ApiRole /*role*/) {
    const WindowContent& content = contents[window];
    if (content.has_steps() && content.anchors->start <= call.start && call.start < content.anchors->end)
      in_steps.insert(signature_of(call));
  });
  for_each_call(events, [&](std::size_t window, const Call& call, ApiRole /*role*/) {
    contents[window].calls_of_steps += in_steps.count(signature_of(call));
  });
  return contents;
}

}  // namespace

std::vector<Interval> whole_steps(const Trace& trace) {
  const std::vector<WindowContent> contents = contents_of(OrderedEvents(trace));
  const Ns last_seen = trace.facts.number(fact::last_seen_ns).value_or(kMaxTime);
  const auto first_with_steps =
      static_cast<std::size_t>(std::ranges::find_if(contents, &WindowContent::has_steps) - contents.begin());
  std::vector<Interval> spans;
  for (std::size_t at = 0; at < contents.size(); ++at) {
    const WindowContent& content = contents[at];
    const Interval window = trace.light->windows[at];
    // Nothing is missing before the start of CUDA, or after the exit.
    const bool begins_run = window.start <= 0, ends_run = window.end >= last_seen;
    Interval span{window.start, ends_run ? window.end : std::min(window.end, content.sound_until)};
    if (content.has_steps()) {
      span = {begins_run ? window.start : content.anchors->start, ends_run ? window.end : content.anchors->end};
    } else if (!begins_run) {
      // A glimpse of compiling or autotuning could pass for a part of the first step.
      const bool is_before_loop = at < first_with_steps && first_with_steps < contents.size();
      if (is_before_loop || content.calls == 0 || 2 * content.calls_of_steps > content.calls) continue;
      span.start = content.first_drain.value_or(window.start);
    }
    if (length(span) > 0) spans.push_back(span);
  }
  return spans;
}

}  // namespace memtoll::light
