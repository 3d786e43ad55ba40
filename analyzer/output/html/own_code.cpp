#include "analyzer/output/html/own_code.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <span>

#include "analyzer/base/text.hpp"
#include "analyzer/model/sites/owner.hpp"
#include "analyzer/trace/api_traits_cache.hpp"

namespace memtoll::html {
namespace {

constexpr Ns kBriefestSpan = 100 * kMicrosecond;
constexpr std::size_t kMostStretchesInAGap = 1 << 14;
// A function names a gap, in place of its caller, if it runs for this share of the gap.
constexpr double kMostOfAGap = 2.0 / 3;

std::string line_of(const Frame& frame) {
  // The last part of a URL can be a secret, which redaction finds only in the whole URL.
  const bool is_url = contains(frame.file, "://") || frame.file.find_first_of("?#") != std::string::npos;
  return fmt::format("{}:{}", is_url ? frame.file : base_name(frame.file), frame.line);
}

std::string_view state_phrase(HostState state, HostCause cause) {
  constexpr std::array kStates{"", "running", "blocked", "waiting for the disk", "waiting for a core"};
  constexpr std::array kCauses{"",
                               "blocked on a lock",
                               "asleep",
                               "blocked in poll",
                               "blocked on a socket",
                               "blocked on a pipe",
                               "blocked on a file",
                               "waiting for a child process",
                               "collecting garbage"};
  static_assert(kStates.size() == kCountOf<HostState> && kCauses.size() == kCountOf<HostCause>);
  const bool cause_says_more =
      cause == HostCause::garbage || (state == HostState::blocked && cause != HostCause::unknown);
  return cause_says_more ? kCauses[static_cast<std::size_t>(cause)] : kStates[static_cast<std::size_t>(state)];
}

class GapNamer {
 public:
  GapNamer(const Trace& trace, OwnCode& code) : trace_(trace), code_(code), paths_(trace.stack_count()) {}

  // Follows the calls inwards for as long as one function takes most of the gap. The functions that it passes on the
  // way get spans of their own.
  void name(std::span<const HostStretch> gap, std::uint32_t thread) {
    const Ns most = to_ns(kMostOfAGap * time_of(gap));
    for (std::size_t depth = 0;; ++depth) {
      const std::vector<Stretches> runs = runs_at(gap, depth);
      const Stretches longest = *std::ranges::max_element(runs, {}, time_of);
      if (time_of(longest) < most || function_at(longest.front(), depth) == 0) {
        if (depth > 0) return add(gap, depth, thread);
        for (const Stretches run : runs) add(run, 1, thread);
        return;
      }
      for (const Stretches run : runs) {
        if (run.data() != longest.data()) add(run, depth + 1, thread);
      }
      gap = longest;
    }
  }

 private:
  using Stretches = std::span<const HostStretch>;
  struct Level {
    const Frame* frame = nullptr;
    std::uint32_t function = 0;  // The same for all lines of a function, and never 0.
    bool users = false;
  };

  static Ns time_of(Stretches run) { return run.back().end - run.front().start; }

  // The stack from the outside in, without the frames of Python's own library.
  const std::vector<Level>& path_of(StackId id) {
    std::vector<Level>& path = paths_[id];
    if (!path.empty()) return path;
    const Stack& stack = trace_.stack(id);
    const std::vector<sites::Owner> owners = sites::owners_of(stack, false);
    for (std::size_t at = stack.size(); at-- > 0;) {
      if (owners[at] == sites::Owner::system) continue;
      const auto known = functions_.try_emplace({stack[at].file, stack[at].function}, functions_.size() + 1).first;
      path.push_back({&stack[at], known->second, owners[at] == sites::Owner::user});
    }
    return path;
  }

  std::uint32_t function_at(const HostStretch& stretch, std::size_t depth) {
    const std::vector<Level>& path = path_of(stretch.stack);
    return depth < path.size() ? path[depth].function : 0;
  }

  std::vector<Stretches> runs_at(Stretches all, std::size_t depth) {
    std::vector<Stretches> runs;
    for (std::size_t first = 0, next = 1; first < all.size(); ++next) {
      if (next < all.size() && function_at(all[next], depth) == function_at(all[first], depth)) continue;
      runs.push_back(all.subspan(first, next - first));
      first = next;
    }
    return runs;
  }

  static std::string_view main_state(Stretches run) {
    std::map<std::string_view, Ns> times;
    for (const HostStretch& stretch : run)
      times[state_phrase(stretch.state, stretch.cause)] += stretch.end - stretch.start;
    return std::ranges::max_element(times, {}, [](const auto& entry) { return entry.second; })->first;
  }

  // The stretches of `run` share their outermost `levels` functions.
  void add(Stretches run, std::size_t levels, std::uint32_t thread) {
    if (time_of(run) < kBriefestSpan) return;
    const HostStretch& longest =
        *std::ranges::max_element(run, {}, [](const HostStretch& stretch) { return stretch.end - stretch.start; });
    std::span<const Level> path = path_of(longest.stack);
    path = path.first(std::min(levels, path.size()));
    const std::string_view state = main_state(run);
    if (path.empty() && state.empty()) return;

    Label label{.name = path.empty() ? "its own code" : path.back().frame->function};
    if (!path.empty() && !path.back().frame->file.empty())
      label.name += fmt::format(" ({})", line_of(*path.back().frame));
    if (!state.empty()) label.name += fmt::format(", {}", state);
    const auto users = std::find_if(path.rbegin(), path.rend(), [](const Level& level) { return level.users; });
    if (users != path.rbegin() && users != path.rend()) label.place = line_of(*users->frame);
    const auto [known, added] = labels_.try_emplace({label.name, label.place}, labels_.size());
    if (added) code_.labels.push_back(std::move(label));
    code_.spans.push({run.front().start, run.back().end, thread, known->second});
  }

  const Trace& trace_;
  OwnCode& code_;
  std::vector<std::vector<Level>> paths_;  // By stack.
  std::map<std::pair<std::string_view, std::string_view>, std::uint32_t> functions_;
  std::map<std::pair<std::string, std::string>, std::uint32_t> labels_;
};

}  // namespace

OwnCode own_code_of(const Trace& trace) {
  OwnCode code;
  if (trace.host.empty()) return code;
  struct Thread {
    std::uint32_t number = 0;
    std::vector<HostStretch> gap;
  };
  std::map<std::uint32_t, Thread> threads;
  ApiTraitsCache traits(trace);
  trace.calls.for_each([&](const Call& call) {
    const ApiRole role = traits.of(call.api).role;
    if (role >= ApiRole::copy && role <= ApiRole::graph_launch)
      threads.try_emplace(call.thread, Thread{.number = static_cast<std::uint32_t>(threads.size())});
  });

  GapNamer namer(trace, code);
  const auto close_gap = [&](Thread& thread) {
    if (!thread.gap.empty()) namer.name(thread.gap, thread.number);
    thread.gap.clear();
  };
  trace.host.for_each([&](const HostStretch& stretch) {
    const auto found = threads.find(stretch.thread);
    if (found == threads.end()) return;
    Thread& thread = found->second;
    if (!thread.gap.empty() && (thread.gap.back().end != stretch.start || thread.gap.size() == kMostStretchesInAGap))
      close_gap(thread);
    thread.gap.push_back(stretch);
  });
  for (auto& [id, thread] : threads) close_gap(thread);
  return code;
}

}  // namespace memtoll::html
