#include "analyzer/trace/read/pytorch/scopes.hpp"

#include <algorithm>
#include <limits>

#include "analyzer/trace/read/json/values.hpp"
#include "memtoll/api.hpp"

namespace memtoll::read {
namespace {

constexpr std::string_view kAfterLine = "): ";
constexpr std::size_t kMostOpenScopes = 4096;
constexpr Ns kBriefestGap = 200 * kMicrosecond;
constexpr Ns kBriefestScope = 50 * kMicrosecond;

void append_python_frame(Stack& stack, std::string_view text) {
  if (!is_python_frame(text)) return;
  const std::size_t close = text.rfind(kAfterLine);
  const std::size_t open = text.rfind('(', close);
  if (open == std::string_view::npos) return;
  stack.push_back(
      {.language = Language::python,
       .function = std::string(text.substr(close + kAfterLine.size())),
       .file = std::string(text.substr(0, open)),
       .line = static_cast<std::uint32_t>(scaled_integer(text.substr(open + 1, close - open - 1)).value_or(0))});
}

}  // namespace

bool is_python_frame(std::string_view name) { return name.rfind(kAfterLine) != std::string_view::npos; }

void Scopes::finish(const Processes& processes, std::span<Trace* const> traces,
                    const std::function<void(ProcessIndex, const Call&)>& visit) {
  scopes_.seal();
  calls_.seal();
  decltype(scopes_)::Cursor next(scopes_);
  std::unordered_map<std::uint64_t, std::vector<Open>> by_thread;
  calls_.for_each([&](const PidCall& entry) {
    Call call = entry.call;
    for (; !next.done() && next.peek().start <= call.start; next.advance()) {
      const Scope& scope = next.peek();
      if (scope.end < call.start || scope.kind == ScopeKind::annotation) continue;
      std::vector<Open>& open = by_thread[within(processes.of_host(scope.pid), scope.thread)];
      while (!open.empty() && open.back().scope.end <= scope.start) open.pop_back();
      if (open.size() < kMostOpenScopes) open.push_back({scope});
    }
    const ProcessIndex process = processes.of_host(entry.pid);
    if (api_traits(names_.name(call.api)).role != ApiRole::other) {
      std::vector<Open>& open = by_thread[within(process, call.thread)];
      // Times may be whole microseconds, so a scope can seem to end a little before a call inside it does.
      while (!open.empty() && open.back().scope.end <= call.start && open.back().scope.end < call.end) open.pop_back();
      call.stack = stack_of(open, process, *traces[process]);
    }
    visit(process, call);
  });
}

// Cuts one thread's time into stretches. It must be given the thread's scopes and calls by their start.
class Scopes::ThreadWalk {
 public:
  ThreadWalk(Scopes& scopes, ProcessIndex process, Trace& trace, const StretchVisitor& visit)
      : scopes_(scopes), process_(process), trace_(trace), visit_(visit) {}

  void add(const Scope& scope) {
    if (begun_.size() < kMostOpenScopes) begun_.push_back(scope);
    if (gap_is_long(scope.start)) reach(scope.start);
  }

  void add(const Call& call) {
    reach(call.start);
    gap_start_ = now_ = std::max(now_, call.end);
  }

  void reach(Ns time) {
    const bool wanted = gap_is_long(time);
    for (const Scope& scope : begun_) {
      advance(scope.start, wanted);
      if (open_.size() < limit::kStackDepth) open_.push_back({scope});
      first_end_ = std::min(first_end_, scope.end);
    }
    begun_.clear();
    advance(time, wanted);
  }

 private:
  static constexpr Ns kNever = std::numeric_limits<Ns>::max();

  bool gap_is_long(Ns time) const { return time - kBriefestGap >= gap_start_; }

  void advance(Ns time, bool wanted) {
    while (!open_.empty() && first_end_ <= time) {
      pass(first_end_, wanted);
      close_first();
    }
    pass(time, wanted);
  }

  void pass(Ns until, bool wanted) {
    if (until <= now_) return;
    if (wanted && !open_.empty()) {
      const auto collects = [&](const Open& entry) { return scopes_.names_.name(entry.scope.name) == kCollector; };
      visit_(process_, {.start = now_,
                        .end = until,
                        .thread = open_.front().scope.thread,
                        .stack = scopes_.stack_of(open_, process_, trace_),
                        .cause = std::ranges::any_of(open_, collects) ? HostCause::garbage : HostCause::unknown});
    }
    now_ = until;
  }

  // Scopes need not nest: an annotation begins inside the frame of its __enter__, and outlasts it.
  void close_first() {
    const auto ended = [&](const Open& entry) { return entry.scope.end <= first_end_; };
    for (auto inner = std::ranges::find_if(open_, ended); inner != open_.end(); ++inner) inner->path = 0;
    std::erase_if(open_, ended);
    first_end_ = kNever;
    for (const Open& entry : open_) first_end_ = std::min(first_end_, entry.scope.end);
  }

  Scopes& scopes_;
  ProcessIndex process_;
  Trace& trace_;
  const StretchVisitor& visit_;
  std::vector<Scope> begun_;  // These wait until it is known whether the gap that they begin in is long.
  std::vector<Open> open_;
  Ns first_end_ = kNever;  // Of the open scopes.
  Ns gap_start_ = -kBriefestGap;
  Ns now_ = 0;
};

void Scopes::for_each_stretch(const Processes& processes, std::span<Trace* const> traces, const StretchVisitor& visit) {
  std::map<std::uint64_t, ThreadWalk> walks;
  const auto add_to_thread = [&](PidIndex pid, const auto& event) {
    const ProcessIndex process = processes.of_host(pid);
    if (process == kNoProcess) return;
    walks.try_emplace(within(process, event.thread), *this, process, *traces[process], visit).first->second.add(event);
  };
  decltype(scopes_)::Cursor next(scopes_);
  const auto add_scopes_until = [&](Ns time) {
    for (; !next.done() && next.peek().start <= time; next.advance()) {
      if (next.peek().end - next.peek().start >= kBriefestScope) add_to_thread(next.peek().pid, next.peek());
    }
  };
  calls_.for_each([&](const PidCall& entry) {
    add_scopes_until(entry.call.start);
    add_to_thread(entry.pid, entry.call);
  });
  add_scopes_until(std::numeric_limits<Ns>::max());
  for (auto& [thread, walk] : walks) walk.reach(std::numeric_limits<Ns>::max());
}

StackId Scopes::stack_of(std::vector<Open>& open, ProcessIndex process, Trace& trace) {
  if (open.empty() || budget_.spent()) return open.empty() ? 0 : budget_.add(trace, {});
  std::size_t known = open.size();
  while (known > 0 && open[known - 1].path == 0) --known;
  for (; known < open.size(); ++known) {
    const Scope& scope = open[known].scope;
    const std::tuple step(known == 0 ? 0 : open[known - 1].path, scope.name, scope.call_stack);
    open[known].path = paths_.try_emplace(step, static_cast<Path>(paths_.size() + 1)).first->second;
  }
  const auto [stack, added] = stacks_.try_emplace(within(process, open.back().path));
  if (added) stack->second = budget_.add(trace, build(open));
  return stack->second;
}

Stack Scopes::build(const std::vector<Open>& open) const {
  Stack stack;
  Stack python;
  std::string_view listed;
  for (auto entry = open.rbegin(); entry != open.rend() && stack.size() + python.size() < limit::kStackDepth; ++entry) {
    const Scope& scope = entry->scope;
    if (scope.kind == ScopeKind::python) {
      append_python_frame(python, names_.name(scope.name));
    } else {
      stack.push_back({.function = names_.name(scope.name)});
    }
    if (listed.empty()) listed = names_.name(scope.call_stack);
  }
  if (!python.empty()) listed = {};
  for (std::string_view frame; !listed.empty(); listed.remove_prefix(std::min(listed.size(), frame.size() + 1))) {
    frame = listed.substr(0, listed.find(';'));
    append_python_frame(python, frame);
  }
  stack.insert(stack.end(), std::make_move_iterator(python.begin()), std::make_move_iterator(python.end()));
  return stack;
}

}  // namespace memtoll::read
